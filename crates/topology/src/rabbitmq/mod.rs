//! RabbitMQ's JSON. An object is the same in a definitions file and in the management API.

mod definitions;
mod fields;
mod plan;
pub mod read;
pub mod write;

pub use self::definitions::Definitions;
pub use self::fields::{Fields, Problem};

/// The version whose behaviour fanq follows.
pub const RABBITMQ_VERSION: &str = "4.2.5";
