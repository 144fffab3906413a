//! Who is calling, and what they may do.
//!
//! Invariant: every front end, and the engine for AMQP, asks `Rules::decide`. With an access file,
//! nothing is allowed until a statement, or a stored user's permission, allows it.

mod attempts;
mod authenticator;
mod authority;
mod caller;
mod denial;
mod file;
mod http;
mod key;
mod operation;
mod password;
mod policy;
mod repeats;
mod rules;
mod signature;
mod signer;
mod stored;
mod target;
mod tickets;

pub use authenticator::{Authenticator, NotAuthenticated, Rehash};
pub use caller::Caller;
pub use denial::Denied;
pub use file::FileError;
pub use http::{Peer, basic_user};
pub use key::{KeyError, PublicKey};
pub use operation::{Operation, Permission, Scope};
pub use password::{hash_password, is_password_of};
pub use policy::{PolicyError, Statement};
pub use rules::{Miss, Rules, User, Verdict};
pub use signature::{BodyDigest, SignedRequest};
pub use signer::{SignError, Signer};
pub use stored::{
    Account, Accounts, Grant, Tag, TopicGrant, read_accounts, shown_hash, stored_hash,
    write_accounts,
};
pub use target::{DEFAULT_EXCHANGE, Target};
pub use tickets::VoidTickets;
