//! The frames and methods of AMQP 0-9-1, for a server or a client. What is read borrows from the
//! input. Tables and properties are [`fanq_message`]'s.
//!
//! ```
//! use fanq_amqp::wire::{Frame, Method};
//!
//! let (ack, mut bytes) = (Method::BasicAck { tag: 7, multiple: true }, Vec::new());
//! ack.write(&mut bytes, 1);
//! let frame = Frame::parse(&bytes, 4096)?.ok_or("the frame is not complete")?;
//! assert_eq!((frame.channel, Method::parse(frame.payload)?), (1, ack));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod field;
mod frame;
mod method;

pub use field::Long;
pub use frame::{
    ContentHeader, Frame, FrameError, FrameKind, HEARTBEAT, PROTOCOL_HEADER, write_content,
};
pub(crate) use frame::{body_frame_bytes, write_body, write_header};
pub use method::{Method, MethodError, MethodId};
