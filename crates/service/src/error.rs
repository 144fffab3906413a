//! Why an operation failed, and the few kinds that a front end maps to its own codes.

use fanq_access::Denied;
use fanq_broker::{CallError, CellError, ReceiptError, Unavailable};
use fanq_cluster::{ClusterError, Unserved};
use fanq_engine::{Fault, FaultKind, Impact, Refusal};
use fanq_model::settings::Invalid;
use tokio::task::JoinError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] Invalid),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Also for what does not exist, where there are policies.
    #[error("not authorized, or not found; {0}")]
    Denied(#[from] Denied),
    #[error("the change would remove from the queue {0:?} {1}, so nothing was changed")]
    Unconfirmed(String, Impact),
    /// In RabbitMQ's words.
    #[error("{}", .0.detail)]
    Fault(Fault),
    #[error("{1}")]
    Other(ErrorKind, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    LimitReached,
    NotFound,
    Conflict,
    /// The resource has changed since the caller read it.
    Stale,
    RetryTokenSpent,
    TooLarge,
    /// It may pass once consumers have caught up.
    Full,
    Unavailable,
    Internal,
}

impl ErrorKind {
    pub fn because(self, message: impl ToString) -> Error {
        Error::Other(self, message.to_string())
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Setting(_) => ErrorKind::Invalid,
            Self::Denied(_) => ErrorKind::NotFound,
            Self::Unconfirmed(..) => ErrorKind::Conflict,
            Self::Other(kind, _) => *kind,
            Self::Refused(refusal) => kind_of(refusal),
            Self::Fault(fault) => match fault.kind {
                FaultKind::NotFound => ErrorKind::NotFound,
                FaultKind::ResourceLocked => ErrorKind::Conflict,
                _ => ErrorKind::Invalid,
            },
        }
    }
}

fn kind_of(refusal: &Refusal) -> ErrorKind {
    use fanq_engine::Refusal::*;
    match refusal {
        NoQueue | NoGroup | NoWorkRequest | StaleReceipt => ErrorKind::NotFound,
        GroupsOff | GroupsRemain | PrimaryFiltered | PrimaryMaxDeliveries | PrimaryDeleted
        | DuplicateGroup(_) | MoveInPlace => ErrorKind::Invalid,
        Backfilling | Exclusive | DuplicateQueue(..) | FormerName(..) => ErrorKind::Conflict,
        Quota { .. } => ErrorKind::LimitReached,
        MessageTooLarge { .. } | PublishTooLarge { .. } => ErrorKind::TooLarge,
        ChannelFull { .. } | QueueFull | UnmatchedFull => ErrorKind::Full,
        DiskFull | Stopping | Unreadable(_) => ErrorKind::Unavailable,
        RetryTokenSpent => ErrorKind::RetryTokenSpent,
    }
}

impl From<Unavailable> for Error {
    fn from(cause: Unavailable) -> Self {
        ErrorKind::Unavailable.because(cause)
    }
}

impl From<Unserved> for Error {
    fn from(cause: Unserved) -> Self {
        ErrorKind::Unavailable.because(cause)
    }
}

impl From<JoinError> for Error {
    fn from(cause: JoinError) -> Self {
        ErrorKind::Internal.because(cause)
    }
}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(refusal) => refusal.into(),
            CallError::Unavailable(cause) => cause.into(),
            CallError::Damaged(why) => ErrorKind::Internal.because(why),
        }
    }
}

impl From<ReceiptError> for Error {
    fn from(error: ReceiptError) -> Self {
        match error {
            ReceiptError::Malformed => ErrorKind::Invalid,
            ReceiptError::Unknown => ErrorKind::NotFound,
        }
        .because(error)
    }
}

impl From<Box<Fault>> for Error {
    fn from(fault: Box<Fault>) -> Self {
        Self::Fault(*fault)
    }
}

impl From<CellError> for Error {
    fn from(error: CellError) -> Self {
        match error {
            CellError::BadName | CellError::IsDefault => ErrorKind::Invalid,
            CellError::Exists(_) => ErrorKind::Conflict,
            CellError::Missing(_) => ErrorKind::NotFound,
            CellError::TooMany => ErrorKind::LimitReached,
            CellError::Storage(_) => ErrorKind::Internal,
            CellError::Unavailable(_) => ErrorKind::Unavailable,
        }
        .because(error)
    }
}

impl From<ClusterError> for Error {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Cell(cause) => cause.into(),
            ClusterError::Unserved(_) | ClusterError::Failing { .. } => {
                ErrorKind::Unavailable.because(error)
            }
            ClusterError::Embedded
            | ClusterError::NoNode(_)
            | ClusterError::BadCompartment
            | ClusterError::CellsOwnCompartment(_)
            | ClusterError::NoOwnDatabase(_)
            | ClusterError::BadUrl(_)
            | ClusterError::BadDatabase(_) => ErrorKind::Invalid.because(error),
        }
    }
}
