//! What can go wrong with a database, each in one line with its cause and its remedy.
//!
//! Invariant: no text here is made from a password, or from a row.

use std::error::Error;
use std::time::Duration;

use fanq_journal::JournalError;
use tokio_postgres::error::SqlState;

/// Raised by `fanq.fence`.
const FENCED: &str = "FQ001";

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot use PostgreSQL at {place}: {problem}")]
pub struct DatabaseError {
    pub(crate) place: String,
    pub(crate) problem: Problem,
}

impl From<DatabaseError> for JournalError {
    fn from(error: DatabaseError) -> Self {
        Self::Database(error.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("{0}; check the URL's host and port, and that PostgreSQL is running")]
    Unreachable(String),
    #[error(
        "no answer within {} s; check the network, the server's load, and that its synchronous \
         standby is running",
        .0.as_secs()
    )]
    Silent(Duration),
    #[error("{0}; {1}")]
    Refused(String, &'static str),
    #[error("no TLS: {0}; check the URL's sslmode, sslrootcert and host")]
    NoTls(String),
    #[error("{0}; check the URL's user and sslmode, and the server's pg_hba.conf")]
    NotAdmitted(String),
    #[error("{0}; raise the server's max_connections")]
    Full(String),
    #[error("{cause}; {remedy}")]
    SignIn { cause: String, remedy: String },
    #[error("{0}; create the database, or name another in the URL")]
    NoDatabase(String),
    #[error("another session holds a lock that fanq needs; it is tried again")]
    Busy,
    #[error("it is a standby, or read-only; add the primary to the URL's hosts")]
    ReadOnly,
    #[error("a standby has since replaced it as the primary; stop it, or make it a standby")]
    Superseded,
    #[error(
        "{0} is off, so a crash could undo what was confirmed; set {0} = on, or give \
         --trust-postgres-durability if the host is durable by other means"
    )]
    NotDurable(String),
    #[error(
        "it warned during a commit, which a failover may therefore undo: {0}; \
         see the database's log, and check that its synchronous standby is running"
    )]
    Warned(String),
    #[error(
        "its schema has version {0}, which this fanq cannot read; \
         run the release that wrote it, or a newer one"
    )]
    UnknownVersion(i32),
    #[error("its encoding cannot hold every name; create the database with ENCODING 'UTF8'")]
    Encoding,
    #[error("`fanq migrate` has not finished filling it; wait for that, or run it again")]
    Migrating,
    #[error("it does not hold the cell's journal, and nothing is copied; name the one that does")]
    NoJournal,
    #[error(
        "the URL's user does not own fanq's tables; name their owner, or a member of that role"
    )]
    NotOwner,
    #[error(
        "it may be a copy, and would miss what {0} still confirms; \
         name that database, or stop it before you copy it"
    )]
    Copy(String),
    #[error("the journal was opened by another node, or the database has changed under it")]
    Fenced,
    #[error("this node could not renew its lease in time, so another may own the cell")]
    LeaseEnded,
    #[error("{0}; restore the database from a backup")]
    Damaged(String),
    #[error("cannot replay {0}: {1}")]
    ReplayRefused(String, String),
}

impl Problem {
    /// Whoever knows where the password came from puts a better remedy in.
    fn sign_in(cause: String) -> Self {
        Self::SignIn { cause, remedy: "check the user and the password".into() }
    }

    /// Whether other connections to the same server are in doubt too.
    pub(crate) fn is_about_the_server(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Silent(_) | Self::ReadOnly | Self::Fenced)
    }

    /// Whether another connection, or the same a moment later, may well fare better.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Silent(_) | Self::ReadOnly | Self::NoTls(_))
    }

    /// Whether the database takes nobody's commits, as far as this node can tell.
    pub(crate) fn shows_it_is_gone(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_) | Self::Silent(_) | Self::ReadOnly | Self::NoDatabase(_)
        )
    }
}

impl From<tokio_postgres::Error> for Problem {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            // The client's kinds of error can be told apart only by their words.
            return match error.to_string() {
                kind if kind.contains("TLS") => Self::NoTls(cause),
                kind if kind.contains("configuration") || kind.contains("authentication") => {
                    Self::sign_in(cause)
                }
                _ => Self::Unreachable(cause),
            };
        };
        let message = refusal.message().replace(char::is_control, " ");
        let remedy = match refusal.code() {
            code if code.code() == FENCED => return Self::Fenced,
            &SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED => return Self::Busy,
            &SqlState::READ_ONLY_SQL_TRANSACTION => return Self::ReadOnly,
            &SqlState::ADMIN_SHUTDOWN
            | &SqlState::CRASH_SHUTDOWN
            | &SqlState::CANNOT_CONNECT_NOW => return Self::Unreachable(message),
            &SqlState::INVALID_PASSWORD => return Self::sign_in(message),
            // PgBouncer has this one code for all its refusals.
            &SqlState::PROTOCOL_VIOLATION if message.contains("authentication") => {
                return Self::sign_in(message);
            }
            &SqlState::INVALID_AUTHORIZATION_SPECIFICATION => return Self::NotAdmitted(message),
            &SqlState::INVALID_CATALOG_NAME => return Self::NoDatabase(message),
            &SqlState::INSUFFICIENT_PRIVILEGE => {
                "make the URL's user the owner of the database, or of a schema named fanq in it, or a \
                 member of that role; REASSIGN OWNED gives it the tables that another user made"
            }
            &SqlState::TOO_MANY_CONNECTIONS => return Self::Full(message),
            &SqlState::DISK_FULL => "free some space on the database's disk",
            _ => "see the database's log",
        };
        Self::Refused(message, remedy)
    }
}
