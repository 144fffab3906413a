//! Why a channel or a connection ends, in the codes and words that applications match on.

use std::fmt;

use fanq_cluster::Unserved;
use fanq_engine::{Fault, FaultKind};

use crate::wire::{FrameError, Method, MethodError, MethodId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    ConnectionForced = 320,
    AccessRefused = 403,
    NotFound = 404,
    ResourceLocked = 405,
    PreconditionFailed = 406,
    FrameError = 501,
    CommandInvalid = 503,
    ChannelError = 504,
    UnexpectedFrame = 505,
    NotAllowed = 530,
    NotImplemented = 540,
    InternalError = 541,
}

impl Code {
    pub(crate) fn because(self, detail: impl Into<String>) -> Close {
        Close { code: self, detail: detail.into(), method: None }
    }

    fn name(self) -> &'static str {
        match self {
            Self::ConnectionForced => "CONNECTION_FORCED",
            Self::AccessRefused => "ACCESS_REFUSED",
            Self::NotFound => "NOT_FOUND",
            Self::ResourceLocked => "RESOURCE_LOCKED",
            Self::PreconditionFailed => "PRECONDITION_FAILED",
            Self::FrameError => "FRAME_ERROR",
            Self::CommandInvalid => "COMMAND_INVALID",
            Self::ChannelError => "CHANNEL_ERROR",
            Self::UnexpectedFrame => "UNEXPECTED_FRAME",
            Self::NotAllowed => "NOT_ALLOWED",
            Self::NotImplemented => "NOT_IMPLEMENTED",
            Self::InternalError => "INTERNAL_ERROR",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Close {
    pub(crate) code: Code,
    detail: String,
    /// The method at fault.
    method: Option<MethodId>,
}

impl Close {
    pub(crate) fn shutdown() -> Self {
        Code::ConnectionForced.because("broker forced connection closure with reason 'shutdown'")
    }

    pub(crate) fn unavailable() -> Self {
        Code::ConnectionForced
            .because("the vhost is stopping, moving, recovering from a storage error, or deleted")
    }

    pub(crate) fn unserved(why: &Unserved) -> Self {
        Code::ConnectionForced.because(why.to_string())
    }

    pub(crate) fn at(self, method: impl Into<Option<MethodId>>) -> Self {
        Self { method: method.into(), ..self }
    }

    /// Closes the connection if `channel` is 0.
    pub(crate) fn write(&self, out: &mut Vec<u8>, channel: u16) {
        let text = self.to_string();
        let text = &text.as_bytes()[..text.floor_char_boundary(u8::MAX.into())];
        let code = self.code as u16;
        let (class, method) = self.method.map_or((0, 0), MethodId::numbers);
        match channel {
            0 => Method::ConnectionClose { code, text, class, method },
            _ => Method::ChannelClose { code, text, class, method },
        }
        .write(out, channel);
    }
}

impl fmt::Display for Close {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} - {}", self.code.name(), self.detail)
    }
}

impl From<Fault> for Close {
    fn from(fault: Fault) -> Self {
        let code = match fault.kind {
            FaultKind::AccessRefused => Code::AccessRefused,
            FaultKind::NotFound => Code::NotFound,
            FaultKind::ResourceLocked => Code::ResourceLocked,
            FaultKind::PreconditionFailed => Code::PreconditionFailed,
            FaultKind::NotAllowed => Code::NotAllowed,
            FaultKind::Forced => Code::ConnectionForced,
        };
        code.because(fault.detail)
    }
}

/// How a connection ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The client sent `connection.close`.
    Requested,
    /// The server sends `connection.close`.
    Closed(Close),
    /// The socket is closed without a word, or is gone already.
    Cut(&'static str),
}

impl From<Close> for Ending {
    fn from(close: Close) -> Self {
        Self::Closed(close)
    }
}

impl From<FrameError> for Ending {
    fn from(cause: FrameError) -> Self {
        Code::FrameError.because(cause.to_string()).into()
    }
}

impl From<MethodError> for Ending {
    fn from(cause: MethodError) -> Self {
        match cause {
            MethodError::Unknown { .. } => Self::Cut("the client sent an unknown method"),
            MethodError::Malformed { method, .. } => {
                Code::FrameError.because(cause.to_string()).at(method).into()
            }
        }
    }
}
