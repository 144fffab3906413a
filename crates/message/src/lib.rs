//! The stored form of a message, which is the same whichever protocol brought it.
//!
//! Attributes are an AMQP field table inside AMQP properties. That is the richer of the two
//! encodings, and it lets a publisher's bytes travel on untouched. Everything here is a view over
//! shared bytes, so that front ends do the parsing and checksums and the writer loop only copies.

mod attributes;
mod deaths;
mod directives;
mod draft;
mod field_type;
mod payload;
mod properties;
mod table;
mod wire;

pub use attributes::{DetachedAttributes, HeadAttributes};
pub use deaths::Death;
pub use directives::{CHANNEL, DEDUP_ID, DELAY, Directives};
pub use draft::{Draft, DraftError, Envelope, MAX_CHANNEL_CHARS, MAX_KEY_BYTES, MAX_MILLIS, Notes};
pub use field_type::FieldType;
pub use payload::{Corrupt, Head, Payload};
pub use properties::{Properties, Property};
pub use table::{Array, Field, Table, TableWriter};
pub use wire::{Malformed, Reader, put_long, put_short};
