//! Puts a channel's publish, header and body frames together.
//!
//! Invariant: memory follows the bytes that have arrived, never the size that a header claims.

use std::mem;

use fanq_engine::Message;

use super::{Refusal, precondition_failed};
use crate::Options;
use crate::close::{Close, Code};
use crate::wire::{ContentHeader, Frame, FrameKind, MethodId};

/// For the unfinished bodies of one connection. It is twice the largest message that any setting
/// allows, so only a client that interleaves many large ones can reach it.
const MAX_GATHERED_BYTES: usize = 2 * fanq_model::Limits::MESSAGE_BYTES_CEILING as usize;
/// Up to this much room for properties is kept for the channel's next message.
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Copy, Default)]
enum Expected {
    #[default]
    Method,
    Header,
    Body {
        missing: usize,
    },
}

#[derive(Default)]
pub(super) struct Content {
    expected: Expected,
    exchange: String,
    key: String,
    mandatory: bool,
    properties: Vec<u8>,
    /// Used only when the body comes in several frames.
    body: Vec<u8>,
}

pub(super) fn without_publish() -> Close {
    Code::UnexpectedFrame.because("expected method frame, got non method frame instead")
}

impl Content {
    pub(super) fn gathered(&self) -> usize {
        self.body.len()
    }

    #[inline]
    pub(super) fn expect_method(&self) -> Result<(), Close> {
        match self.expected {
            Expected::Method => Ok(()),
            _ => Err(self.unexpected()),
        }
    }

    #[inline]
    pub(super) fn begin(&mut self, exchange: &str, key: &str, mandatory: bool) {
        exchange.clone_into(&mut self.exchange);
        key.clone_into(&mut self.key);
        self.mandatory = mandatory;
        self.expected = Expected::Header;
    }

    /// Calls `finish` if the frame completes the message. `gathered` is the connection's total.
    #[inline]
    pub(super) fn take(
        &mut self,
        frame: Frame<'_>,
        options: &Options,
        gathered: &mut usize,
        finish: impl FnOnce(Message<'_>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (part, missing) = match (self.expected, frame.kind) {
            (Expected::Header, FrameKind::Header) => {
                (&[][..], self.take_header(frame.payload, options)?)
            }
            (Expected::Body { missing }, FrameKind::Body) => {
                let excess = || malformed("the body is longer than its header says".into());
                (frame.payload, missing.checked_sub(frame.payload.len()).ok_or_else(excess)?)
            }
            _ => return Err(self.unexpected().into()),
        };
        if missing > 0 {
            self.expected = Expected::Body { missing };
            return self.gather(part, missing, gathered);
        }

        self.expected = Expected::Method;
        let mut whole = mem::take(&mut self.body);
        *gathered -= whole.len();
        let body = if whole.is_empty() {
            part
        } else {
            whole.reserve_exact(part.len());
            whole.extend_from_slice(part);
            &whole
        };
        let Self { exchange, key, properties, .. } = &*self;
        let finished =
            finish(Message { exchange, key, mandatory: self.mandatory, properties, body });
        if self.properties.capacity() > KEPT_BYTES {
            self.properties = Vec::new();
        }
        finished
    }

    /// Gives the size of the body.
    #[inline]
    fn take_header(&mut self, payload: &[u8], options: &Options) -> Result<usize, Refusal> {
        let ContentHeader { class, body_size, properties } = ContentHeader::parse(payload)
            .map_err(|cause| malformed(format!("cannot decode the content header: {cause}")))?;
        if class != ContentHeader::BASIC {
            let detail =
                format!("expected content header for class 60, got one for class {class} instead");
            return Err(Code::UnexpectedFrame.because(detail).at(MethodId::BasicPublish).into());
        }
        let most = options.max_message_bytes;
        if body_size > most.into() {
            let detail =
                format!("message size {body_size} is larger than configured max size {most}");
            return Err(precondition_failed(detail).into());
        }
        properties.clone_into(&mut self.properties);
        Ok(body_size as usize)
    }

    #[inline]
    fn gather(&mut self, part: &[u8], missing: usize, gathered: &mut usize) -> Result<(), Refusal> {
        if *gathered + part.len() > MAX_GATHERED_BYTES {
            let detail = format!(
                "the connection's unfinished messages exceed {MAX_GATHERED_BYTES} bytes; \
                 send fewer large messages at once"
            );
            return Err(precondition_failed(detail).into());
        }
        *gathered += part.len();
        if self.body.capacity() - self.body.len() < part.len() {
            // It doubles, but never past the whole.
            self.body.reserve_exact(part.len() + missing.min(self.body.len() + part.len()));
        }
        self.body.extend_from_slice(part);
        Ok(())
    }

    #[cold]
    fn unexpected(&self) -> Close {
        let detail = match self.expected {
            Expected::Method => return without_publish(),
            Expected::Header => {
                "expected content header for class 60, got non content header frame instead"
            }
            Expected::Body { .. } => "expected content body, got non content body frame instead",
        };
        Code::UnexpectedFrame.because(detail).at(MethodId::BasicPublish)
    }
}

fn malformed(detail: String) -> Close {
    Code::FrameError.because(detail).at(MethodId::BasicPublish)
}
