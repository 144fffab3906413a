//! OCIDs: `ocid1.<type>.oc1.local.<unique>`, where the unique part holds the cell and the number.

use std::fmt;
use std::sync::LazyLock;

use data_encoding::{Encoding, Specification};

use crate::ids::{GroupId, QueueId, Side, WorkId};

/// Dead letters have no OCID of their own: clients append this to the queue's.
pub const DEAD_LETTERS_SUFFIX: &str = "-dlq";

static BASE32: LazyLock<Encoding> = LazyLock::new(|| {
    let mut lower_case = Specification::new();
    lower_case.symbols.push_str("abcdefghijklmnopqrstuvwxyz234567");
    lower_case.encoding().expect("32 distinct symbols")
});

/// Random, so that an OCID never names something in another cell or another installation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId(pub u64);

/// What a cell is given when it is made, and keeps for good.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub id: CellId,
    /// Signs receipts, and hashes dedup ids.
    pub secret: [u8; 16],
    pub name: String,
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("name", &self.name).finish_non_exhaustive()
    }
}

impl CellId {
    pub fn queue(self, id: QueueId) -> Ocid {
        Ocid { cell: self, resource: Resource::Queue(id) }
    }

    /// The primary group has its queue's OCID.
    pub fn group(self, queue: QueueId, id: GroupId) -> Ocid {
        if id == queue.primary() {
            self.queue(queue)
        } else {
            Ocid { cell: self, resource: Resource::Group(id) }
        }
    }

    pub fn work(self, id: WorkId) -> Ocid {
        Ocid { cell: self, resource: Resource::Work(id) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Queue(QueueId),
    Group(GroupId),
    Work(WorkId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ocid {
    pub cell: CellId,
    pub resource: Resource,
}

impl Ocid {
    /// `None` for any text that no fanq has given out.
    pub fn parse(text: &str) -> Option<Self> {
        let (kind, unique) = text.strip_prefix("ocid1.")?.split_once(".oc1.local.")?;
        let bytes = BASE32.decode(unique.as_bytes()).ok()?;
        let both = u128::from_be_bytes(bytes.try_into().ok()?);
        let number = both as u64;
        let resource = match kind {
            "queue" => Resource::Queue(QueueId(number)),
            "queueconsumergroup" => Resource::Group(GroupId(number)),
            "queueworkrequest" => Resource::Work(WorkId(number)),
            _ => return None,
        };
        Some(Self { cell: CellId((both >> 64) as u64), resource })
    }

    /// Parts a queue's id, as a consumer gives it, into the OCID and the side that it means.
    pub fn split_side(text: &str) -> (&str, Side) {
        text.strip_suffix(DEAD_LETTERS_SUFFIX).map_or((text, Side::Live), |ocid| (ocid, Side::Dead))
    }

    /// The cell of an OCID, with or without that suffix.
    pub fn cell_of(text: &str) -> Option<CellId> {
        Some(Self::parse(Self::split_side(text).0)?.cell)
    }

    /// The group that this names. A queue's OCID names its primary group.
    pub fn as_group(self) -> Option<GroupId> {
        match self.resource {
            Resource::Queue(queue) => Some(queue.primary()),
            Resource::Group(group) => Some(group),
            Resource::Work(_) => None,
        }
    }
}

impl fmt::Display for Ocid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, number) = match self.resource {
            Resource::Queue(QueueId(number)) => ("queue", number),
            Resource::Group(GroupId(number)) => ("queueconsumergroup", number),
            Resource::Work(WorkId(number)) => ("queueworkrequest", number),
        };
        let both = u128::from(self.cell.0) << 64 | u128::from(number);
        write!(f, "ocid1.{kind}.oc1.local.{}", BASE32.encode(&both.to_be_bytes()))
    }
}
