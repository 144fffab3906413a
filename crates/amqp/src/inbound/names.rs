//! The names that clients give, and those that the server makes up.

use data_encoding::BASE64URL_NOPAD;

use crate::close::{Close, Code};

/// A queue's or an exchange's name without line breaks, as in RabbitMQ.
pub(super) fn cleaned(name: &str) -> String {
    name.replace(['\n', '\r'], "")
}

/// The prefix and 22 characters that nobody can guess.
pub(super) fn made_up(prefix: &str) -> Result<String, Close> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|cause| {
        Code::InternalError.because(format!("the system gives no random numbers: {cause}"))
    })?;
    Ok(format!("{prefix}{}", BASE64URL_NOPAD.encode(&random)))
}
