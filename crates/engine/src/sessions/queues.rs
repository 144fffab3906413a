//! Queues as AMQP names them: finding, declaring, purging and deleting.

use super::faults::reserved_name;
use super::{DeclareQueue, Fault, FaultKind, Handled, REPLY_TO, Reply, SessionId, count};
use crate::authority::Need;
use crate::declaration::{Difference, compare};
use crate::engine::Engine;
use crate::ids::{BacklogId, GroupId, QueueId, Side};
use crate::ocid::Ocid;
use crate::record::PurgeScope;
use crate::routing::RESERVED_PREFIX;
use crate::settings::{Declarer, QueueSettings};

impl Engine {
    /// A group of the queue, by name or OCID.
    pub(super) fn named_group(&self, queue: QueueId, name: &str) -> Option<GroupId> {
        let queue = self.state.queues.get(&queue)?;
        let by_ocid =
            || Ocid::parse(name).filter(|ocid| ocid.cell == self.identity().id)?.as_group();
        let group = queue.group_names.get(&name.to_lowercase()).copied().or_else(by_ocid);
        group.filter(|group| queue.groups.contains(group))
    }

    /// A queue's name means its primary group. Failing that, the name may be `QUEUE/GROUP`.
    fn find_backlog(&self, name: &str) -> Option<BacklogId> {
        let named = |name: &str| self.state.queue_names.get(name.as_bytes()).copied();
        let in_group = |(at, _)| self.named_group(named(&name[..at])?, &name[at + 1..]);
        let primary = named(name).map(QueueId::primary);
        Some(primary.or_else(|| name.match_indices('/').find_map(in_group))?.side(Side::Live))
    }

    /// The empty name stands for the queue that the session last declared.
    pub(super) fn full_name(&mut self, session: SessionId, name: &str) -> Handled<String> {
        match (name, &self.sessions.get(session).last_queue) {
            ("", Some(last)) => Ok(last.clone()),
            ("", None) => Err(Fault::new(FaultKind::NotFound, "no previously declared queue")),
            _ => Ok(name.into()),
        }
    }

    pub(super) fn named_backlog(&mut self, session: SessionId, name: &str) -> Handled<BacklogId> {
        let name = self.full_name(session, name)?;
        let backlog = self.find_backlog(&name).ok_or_else(|| self.not_found("queue", &name))?;
        self.check_owner(Some(session), self.group_of(backlog).queue.id)?;
        Ok(backlog)
    }

    pub(super) fn check_owner(&self, session: Option<SessionId>, queue: QueueId) -> Handled<()> {
        let queue = &self.state.queues[&queue];
        match queue.usage.owner {
            Some(owner) if session.is_none_or(|session| owner != session.client) => {
                Err(self.locked(&queue.info.name))
            }
            _ => Ok(()),
        }
    }

    fn locked(&self, name: &str) -> Box<Fault> {
        let detail = format!(
            "cannot obtain exclusive access to locked {}. It could be originally declared on \
             another connection or the exclusive property value does not match that of the \
             original declaration.",
            self.describe("queue", name),
        );
        Fault::new(FaultKind::ResourceLocked, detail)
    }

    pub(super) fn waiting_in(&self, id: BacklogId) -> u64 {
        self.group_of(id).backlog(id.side).tally.total().waiting
    }

    pub(super) fn declare_queue(&mut self, session: SessionId, declare: DeclareQueue) -> Handled {
        let name = declare.name.clone();
        if name.starts_with(RESERVED_PREFIX)
            && !declare.name_is_server_made
            && !is_reply_name(&name)
        {
            return Err(reserved_name("queue", &name));
        }
        match self.find_backlog(&name) {
            _ if is_reply_name(&name) => {}
            Some(backlog) => {
                self.check_redeclare(session, backlog, &declare)?;
                self.succeed_removed_declarer(session, backlog);
            }
            None => self.create_declared(session, declare)?,
        }
        self.inspect_queue(session, &name)
    }

    fn check_redeclare(
        &self,
        session: SessionId,
        of: BacklogId,
        declare: &DeclareQueue,
    ) -> Handled<()> {
        let queue = &self.group_of(of).queue;
        self.check_owner(Some(session), queue.id)?;
        if declare.declaration.exclusive != queue.settings.declaration.exclusive {
            return Err(self.locked(&queue.name));
        }
        check_equivalent(declare, &queue.settings)
            .map_err(|difference| self.inequivalent("queue", &queue.name, &difference))
    }

    /// Whoever could have made the queue, and asks for the same exchange, lends it their rights.
    fn succeed_removed_declarer(&mut self, session: SessionId, of: BacklogId) {
        let queue = &self.group_of(of).queue;
        if queue.settings.declarer.is_removed()
            && self.authority.is_some()
            && self.require(session, Need::Create(&queue.name)).is_ok()
        {
            self.set_declarer(queue.id, self.declarer_in(session));
        }
    }

    fn declarer_in(&self, session: SessionId) -> Declarer {
        self.declarer(&self.sessions.clients[&session.client].profile.user)
    }

    fn create_declared(&mut self, session: SessionId, declare: DeclareQueue) -> Handled<()> {
        self.require(session, Need::Create(&declare.name))?;
        let exclusive = declare.declaration.exclusive;
        let exchange = declare.declaration.dead_letter_exchange.as_ref();
        let queue = self.create_queue(QueueSettings {
            max_deliveries: declare.declaration.max_deliveries(),
            tag_header: declare.tag_header,
            tag_match: declare.tag_match,
            dedup_window: declare.dedup_window.unwrap_or_default(),
            is_declared: true,
            declarer: exchange.map(|_| self.declarer_in(session)).unwrap_or_default(),
            declaration: declare.declaration,
            ..QueueSettings::new(declare.name, &self.identity().name)
        })?;
        if exclusive {
            self.use_of(queue).owner = Some(session.client);
            self.sessions.client(session.client).exclusive_queues.insert(queue);
        }
        Ok(())
    }

    pub(super) fn inspect_queue(&mut self, session: SessionId, name: &str) -> Handled {
        if name == REPLY_TO || self.sessions.reply_addresses.contains_key(name) {
            return Ok(Reply::Queue { name: name.into(), messages: 0, consumers: 1 });
        }
        let backlog = self.find_backlog(name).ok_or_else(|| self.not_found("queue", name))?;
        let group = self.group_of(backlog);
        let queue = group.queue.id;
        let consumers = count(group.backlog(backlog.side).takers.subscribers.len());
        self.check_owner(Some(session), queue)?;
        self.note_use(queue);
        self.sessions.get(session).last_queue = Some(name.into());
        Ok(Reply::Queue { name: name.into(), messages: count(self.waiting_in(backlog)), consumers })
    }

    pub(super) fn purge_waiting(&mut self, session: SessionId, name: &str) -> Handled {
        let backlog = self.named_backlog(session, name)?;
        let group = self.group_of(backlog);
        self.require(session, Need::Purge(&group.queue, &group.info))?;
        Ok(Reply::Count(count(self.purge_backlog(backlog, &PurgeScope::Waiting))))
    }

    pub(super) fn delete_named_queue(
        &mut self,
        session: SessionId,
        name: &str,
        if_unused: bool,
        if_empty: bool,
    ) -> Handled {
        let name = self.full_name(session, name)?;
        let Some(id) = self.queue_named(&name).map(|queue| queue.id) else {
            let Some(backlog) = self.find_backlog(&name) else { return Ok(Reply::Count(0)) };
            self.require(session, Need::Delete(&self.group_of(backlog).queue))?;
            let what = self.describe("queue", &name);
            let detail = format!("{what} is a consumer group; delete it with `fanq group delete`");
            return Err(Fault::precondition(detail));
        };
        self.check_owner(Some(session), id)?;
        let queue = &self.state.queues[&id];
        self.require(session, Need::Delete(&queue.info))?;
        // Every group is asked, since every group's messages would go.
        let unleased = |group: &GroupId| {
            let stats = self.group_of(group.side(Side::Live)).backlog(Side::Live).tally.total();
            stats.held() - stats.leased
        };
        let is_empty = queue.groups.iter().all(|group| unleased(group) == 0);
        let refused =
            |why| Err(Fault::precondition(format!("{} {why}", self.describe("queue", &name))));
        if if_unused && queue.usage.subscribers > 0 {
            return refused("in use");
        }
        if if_empty && !is_empty {
            return refused("not empty");
        }
        let lost = unleased(&id.primary());
        self.delete_on_request(id);
        Ok(Reply::Count(count(lost)))
    }
}

fn is_reply_name(name: &str) -> bool {
    name.strip_prefix(REPLY_TO).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// fanq's own arguments are compared only if the declare gives them.
fn check_equivalent(declare: &DeclareQueue, current: &QueueSettings) -> Result<(), Difference> {
    declare.declaration.check_equivalent(&current.declaration)?;
    if let Some(header) = &declare.tag_header {
        let given = Some(header.clone()).filter(|header| !header.is_empty());
        compare("x-tag-header", (&given, &current.tag_header), Option::as_ref)?;
    }
    if let Some(mode) = declare.tag_match {
        let both = (&mode, &current.tag_match.unwrap_or_default());
        compare("x-tag-match", both, |mode| Some(mode.name()))?;
    }
    if let Some(window) = declare.dedup_window {
        compare("x-dedup-window", (&window, &current.dedup_window), |it| Some(it.as_millis()))?;
    }
    Ok(())
}
