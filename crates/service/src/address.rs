//! Finds the queue and the group that a request means, and checks the caller's permission on them.
//!
//! Invariant: where there are policies, what does not exist gets the answer of what is forbidden.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Scope, Target};
use fanq_broker::Cell;
use fanq_engine::{Engine, GroupReport, QueueReport, Refusal};
use fanq_model::text::quoted;
use fanq_model::{
    GroupId, GroupInfo, Ocid, PRIMARY, QueueId, QueueInfo, Resource, Side, Source, closest,
};

use crate::names::remedy;
use crate::{Error, ErrorKind, Result, Service};

/// A queue and one of its groups, as a client names them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Address<'a> {
    /// `None` if the group's OCID is to tell.
    queue: Option<&'a str>,
    /// `None` is the primary.
    group: Option<&'a str>,
    cell: Option<&'a str>,
    takes_names: bool,
    /// The operation reaches every group, which a grant on some of them does not cover.
    is_whole_queue: bool,
}

impl<'a> Address<'a> {
    pub fn queue_id(ocid: &'a str) -> Self {
        Self { queue: Some(ocid), ..Self::default() }
    }

    pub fn group_id(ocid: &'a str) -> Self {
        Self { group: Some(ocid), ..Self::default() }
    }

    /// By name or OCID, in `cell` or else in any. Its group may then be given by name too.
    pub fn named(queue: &'a str, cell: Option<&'a str>) -> Self {
        Self { cell, takes_names: true, ..Self::queue_id(queue) }
    }

    pub fn group(self, group: Option<&'a str>) -> Self {
        Self { group, ..self }
    }

    pub(crate) fn whole_queue(self, is_whole_queue: bool) -> Self {
        Self { is_whole_queue, ..self }
    }

    pub(crate) fn names_a_group(self) -> bool {
        self.group.is_some()
    }
}

/// What a caller was allowed to act on, as it was at that moment.
#[derive(Clone)]
pub struct Found {
    pub cell: Cell,
    pub queue: Arc<QueueInfo>,
    pub group: Arc<GroupInfo>,
}

impl Found {
    pub(crate) fn in_engine(engine: &Engine, cell: &Cell, group: GroupId) -> Result<Self> {
        let group = Arc::clone(engine.group(group)?);
        Ok(Self { cell: cell.clone(), queue: Arc::clone(engine.queue(group.queue)?), group })
    }

    pub fn queue_ocid(&self) -> Ocid {
        self.cell.id().queue(self.queue.id)
    }

    pub fn group_ocid(&self) -> Ocid {
        self.cell.id().group(self.queue.id, self.group.id)
    }

    pub fn queue_target(&self) -> Target<'_> {
        Target::of(&self.cell, &self.queue)
    }

    pub fn group_target(&self) -> Target<'_> {
        self.queue_target().group(&self.group)
    }

    pub(crate) fn source(&self, side: Side) -> Source {
        Source { queue: self.queue.id, group: self.group.id, side }
    }

    pub async fn queue_report(&self) -> Result<QueueReport> {
        let queue = self.queue.id;
        Ok(self.cell.run(move |engine| engine.queue_report(queue)).await??)
    }

    pub async fn group_report(&self) -> Result<GroupReport> {
        let group = self.group.id;
        Ok(self.cell.run(move |engine| engine.group_report(group)).await??)
    }
}

#[derive(Clone)]
enum GroupKey {
    Id(GroupId),
    Name(String),
}

/// An address whose cell is known. The rest is found in the turn that acts on it.
#[derive(Clone)]
pub(crate) struct Located {
    pub(crate) cell: Cell,
    pub(crate) caller: Caller,
    pub(crate) need: Need,
    queue: Option<QueueId>,
    group: GroupKey,
    is_whole_queue: bool,
}

impl Located {
    /// For a caller whom nothing is forbidden, ids need no look at the engine.
    pub(crate) fn unchecked(&self, side: Side) -> Option<Source> {
        match (self.queue, &self.group, self.caller.is_unrestricted()) {
            (Some(queue), &GroupKey::Id(group), true) => Some(Source { queue, group, side }),
            _ => None,
        }
    }

    pub(crate) fn target<'a>(&self, found: &'a Found) -> Target<'a> {
        match self.need.scope() == Scope::Group && !self.is_whole_queue {
            true => found.group_target(),
            false => found.queue_target(),
        }
    }

    pub(crate) fn authorize(&self, engine: &Engine) -> Result<Found> {
        let found = self.find(engine)?;
        self.caller.check(self.need, &self.target(&found))?;
        Ok(found)
    }

    /// For an operation that checks the permission itself.
    pub(crate) fn find(&self, engine: &Engine) -> Result<Found> {
        let hide = |error: Error| hidden(&self.caller, self.need, error);
        let queue =
            self.queue.map(|id| engine.queue(id)).transpose().map_err(|it| hide(it.into()))?;
        let group = match (&self.group, queue) {
            (GroupKey::Name(name), Some(queue)) => self.group_called(engine, queue, name)?,
            (GroupKey::Id(id), _) => *id,
            (GroupKey::Name(_), None) => unreachable!("a group's name goes with a queue"),
        };
        let found = Found::in_engine(engine, &self.cell, group).map_err(hide)?;
        let belongs = self.queue.is_none_or(|queue| queue == found.queue.id);
        if belongs { Ok(found) } else { Err(hide(Refusal::NoGroup.into())) }
    }

    fn group_called(&self, engine: &Engine, queue: &QueueInfo, name: &str) -> Result<GroupId> {
        let primary = name.eq_ignore_ascii_case(PRIMARY).then(|| queue.id.primary());
        if let Some(group) = engine.named_group(queue.id, name).or(primary) {
            return Ok(group);
        }
        if !self.caller.may(Need::ListConsumerGroups, &Target::of(&self.cell, queue)) {
            return Err(self.caller.denial(self.need).into());
        }
        let names = engine.groups_of(queue.id)?.map(|group| group.settings.name.as_str());
        let remedy = remedy(closest(name, names.chain([PRIMARY])), "fanq group list QUEUE");
        let queue = &queue.settings.display_name;
        Err(ErrorKind::NotFound
            .because(format!("the queue {queue:?} has no group {}; {remedy}", quoted(name))))
    }

    /// Unlike any other answer it does not wait for a sync, so nothing of it may be shown to a client.
    pub(crate) async fn authorize_now(&self) -> Result<Found> {
        let located = self.clone();
        self.cell.glance(move |engine| located.authorize(engine)).await?
    }
}

pub(crate) fn hidden(caller: &Caller, need: Need, missing: Error) -> Error {
    if caller.is_unrestricted() { missing } else { caller.denial(need).into() }
}

impl Service {
    /// The cell and the resource of an OCID that this server knows the cell of.
    pub fn ocid(&self, text: &str) -> Option<(Cell, Ocid)> {
        let ocid = Ocid::parse(text)?;
        Some((self.broker().cell(ocid.cell)?, ocid))
    }

    pub(crate) async fn locate(
        &self,
        caller: &Caller,
        need: Need,
        at: Address<'_>,
    ) -> Result<Located> {
        let missing = |refusal: Refusal| hidden(caller, need, refusal.into());
        let (cell, ocid) = match at.queue {
            Some(name) if at.takes_names && Ocid::parse(name).is_none() => {
                // Boxed, so that the futures of the busy operations stay small.
                let chosen = Box::pin(self.queue_called(caller, name, at.cell)).await?;
                self.ocid(&chosen).ok_or_else(|| missing(Refusal::NoQueue))?
            }
            Some(ocid) => self.ocid(ocid).ok_or_else(|| missing(Refusal::NoQueue))?,
            None => {
                at.group.and_then(|it| self.ocid(it)).ok_or_else(|| missing(Refusal::NoGroup))?
            }
        };
        if let Some(other) = at.cell.filter(|name| *name != cell.name()) {
            let why = format!("that queue is in the cell {:?}, not {}", cell.name(), quoted(other));
            return Err(hidden(caller, need, ErrorKind::NotFound.because(why)));
        }
        let queue = match (at.queue, ocid.resource) {
            (None, _) => None,
            (_, Resource::Queue(id)) => Some(id),
            _ => return Err(missing(Refusal::NoQueue)),
        };
        // Numbers repeat between cells.
        let by_ocid = |text| Ocid::parse(text).filter(|it| it.cell == cell.id())?.as_group();
        let group = match (at.group, at.group.map_or(ocid.as_group(), by_ocid)) {
            (_, Some(id)) => GroupKey::Id(id),
            (Some(name), None) if at.takes_names => GroupKey::Name(name.into()),
            _ => return Err(missing(Refusal::NoGroup)),
        };
        Ok(Located {
            cell,
            caller: caller.clone(),
            need,
            queue,
            group,
            is_whole_queue: at.is_whole_queue,
        })
    }

    /// As `find`, for what reaches every group, which a grant on some of them does not cover.
    pub async fn find_whole_queue(
        &self,
        caller: &Caller,
        need: Need,
        at: Address<'_>,
    ) -> Result<Found> {
        self.find(caller, need, at.whole_queue(true)).await
    }

    /// The queue and the group, if the caller has the permission that `need` takes.
    pub async fn find(&self, caller: &Caller, need: Need, at: Address<'_>) -> Result<Found> {
        let located = self.locate(caller, need, at).await?;
        located.cell.clone().run(move |engine| located.authorize(engine)).await?
    }
}
