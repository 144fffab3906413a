//! The stored form of a fanq message.
