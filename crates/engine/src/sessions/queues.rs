//! Queues as AMQP names them: finding, declaring, purging and deleting.

use std::time::Duration;

use fanq_model::{BacklogId, Declarer, GroupId, QueueId, QueueSettings, RESERVED_PREFIX, Side};

use super::faults::reserved_name;
use super::{DeclareQueue, Fault, FaultKind, Handled, REPLY_TO, Reply, SessionId, count};
use crate::authority::{Forwarder, Need};
use crate::engine::Engine;
use crate::record::PurgeScope;
use crate::sessions::equivalence::check_queue;

impl Engine {
    /// A queue's name means its primary group. Failing that, the name may be `QUEUE/GROUP`.
    pub(crate) fn find_backlog(&self, name: &str) -> Option<BacklogId> {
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
        let declare = declare.typed_in(&self.state.settings, &self.identity().name)?;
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
        self.require(session, Need::Redeclare(Forwarder::Queue(&queue.name)))?;
        self.check_owner(Some(session), queue.id)?;
        if declare.declaration.exclusive != queue.settings.declaration.exclusive {
            return Err(self.locked(&queue.name));
        }
        check_queue(&self.declared_settings(declare), declare, &queue.settings.own())
            .map_err(|difference| self.inequivalent("queue", &queue.name, &difference))
    }

    /// Whoever could have made the queue, and asks for the same exchange, adds their rights to it.
    fn succeed_removed_declarer(&mut self, session: SessionId, of: BacklogId) {
        let queue = &self.group_of(of).queue;
        if queue.settings.declarer.is_removed()
            && self.authority.is_some()
            && self.require(session, Need::Create(&queue.name)).is_ok()
        {
            let Declarer { rights, mut inherited, .. } = queue.settings.declarer.clone();
            inherited.extend(rights.filter(|rights| !rights.is_empty()));
            self.set_declarer(queue.id, Declarer { inherited, ..self.declarer_in(session) });
        }
    }

    fn declarer_in(&self, session: SessionId) -> Declarer {
        self.declarer(&self.sessions.clients[&session.client].profile.user)
    }

    pub(crate) fn declared_settings(&self, declare: &DeclareQueue) -> QueueSettings {
        let defaults = QueueSettings {
            max_deliveries: declare.declaration.max_deliveries(),
            dedup_window: Duration::ZERO,
            is_declared: true,
            declaration: declare.declaration.clone(),
            arguments: declare.arguments.clone(),
            ..QueueSettings::new(&declare.name, &self.identity().name)
        };
        declare.own.set_in(defaults)
    }

    fn create_declared(&mut self, session: SessionId, declare: DeclareQueue) -> Handled<()> {
        self.require(session, Need::Create(&declare.name))?;
        self.check_name_is_free(&declare.name, None)?;
        let (mut settings, exclusive) =
            (self.declared_settings(&declare), declare.declaration.exclusive);
        if let Some(exchange) = &settings.declaration.dead_letter_exchange {
            self.require(session, Need::Forward(Forwarder::Queue(&declare.name), exchange))?;
            settings.declarer = self.declarer_in(session);
        }
        let queue = self.create_queue(settings)?;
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
        let consumers = count(group.backlog(backlog.side).consumers.subscribers.len());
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
        let is_empty = queue
            .groups
            .iter()
            .all(|group| unleased(group) == 0 && !self.has_dead_letters_to_send(*group));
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
