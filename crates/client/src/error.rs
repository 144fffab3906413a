//! Why a call to a server failed.

use std::fmt::Display;

use ::http::StatusCode;

use crate::types::ErrorBody;

pub(crate) type Result<T> = std::result::Result<T, ClientError>;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "cannot connect to {url}: {cause}; start a server with `fanq serve`, \
         or name yours with --url or FANQ_URL"
    )]
    Unreachable { url: String, cause: String },
    #[error("no TLS connection to {url}: {why}")]
    Handshake { url: String, why: String },
    #[error("not signed in: {0}")]
    NotSignedIn(String),
    #[error("{url} gave no answer ({cause}); the request may or may not have taken effect")]
    NoAnswer { url: String, cause: String },
    #[error("{}", .body.message)]
    Refused { status: StatusCode, body: ErrorBody },
    #[error(
        "the answer is not a fanq server's ({0}); check --url or FANQ_URL, and whether it needs https://"
    )]
    Unexpected(String),
    #[error("cannot make the request: {0}")]
    Unsendable(String),
}

impl ClientError {
    pub fn has_status(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == expected)
    }
}

pub(crate) fn unexpected(cause: impl Display) -> ClientError {
    ClientError::Unexpected(cause.to_string())
}

pub(crate) fn unsendable(cause: impl Display) -> ClientError {
    ClientError::Unsendable(cause.to_string())
}
