//! Why a connection ends with an ERROR frame.

use std::fmt::Display;

use fanq_engine::{Fault, Origin};

use crate::counts::Counted;
use crate::wire::{Frame, FrameError, FrameWriter, Version};

#[derive(Debug)]
pub(crate) struct ErrorFrame {
    pub(crate) message: String,
    receipt: Option<String>,
}

impl ErrorFrame {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self { message: cause.to_string(), receipt: None }
    }

    pub(crate) fn stopping() -> Self {
        Self::new("the server is stopping; connect again shortly")
    }

    pub(crate) fn write(&self, mut frame: FrameWriter<'_>) {
        Counted::Error.add(1);
        frame.header("message", &self.message);
        if let Some(receipt) = &self.receipt {
            frame.header("receipt-id", receipt);
        }
        frame.plain("content-type", "text/plain;charset=utf-8");
        frame.end_with(self.message.as_bytes());
    }
}

impl From<FrameError> for ErrorFrame {
    fn from(error: FrameError) -> Self {
        Self { message: error.to_string(), receipt: error.receipt }
    }
}

/// What is needed to answer a frame, either way.
pub(crate) struct FrameRef {
    number: u64,
    receipt: Option<String>,
}

impl FrameRef {
    pub(crate) fn of(frame: &Frame) -> Self {
        Self { number: frame.number, receipt: frame.header("receipt").map(Into::into) }
    }

    /// Of a frame that asked for no receipt.
    pub(crate) fn numbered(number: u64) -> Self {
        Self { number, receipt: None }
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin(self.number as u32)
    }

    pub(crate) fn wants_receipt(&self) -> bool {
        self.receipt.is_some()
    }

    pub(crate) fn confirm(&self, out: &mut Vec<u8>, version: Version) {
        if let Some(receipt) = &self.receipt {
            let mut frame = FrameWriter::new(out, version, "RECEIPT");
            frame.header("receipt-id", receipt);
            frame.end();
        }
    }

    pub(crate) fn fault(&self, cause: impl Display) -> ErrorFrame {
        ErrorFrame {
            message: format!("frame {}: {cause}", self.number),
            receipt: self.receipt.clone(),
        }
    }
}

/// A cause, before it is known which frame or subscription to blame.
pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn detail(fault: Fault) -> Cause {
    fault.to_string().into()
}

pub(crate) fn required<'f>(frame: &'f Frame, name: &str) -> Result<&'f str, Cause> {
    frame.header(name).ok_or_else(|| format!("the header {name} is missing; add it").into())
}
