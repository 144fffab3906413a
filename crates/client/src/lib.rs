//! fanq's own HTTP API, `/v1`: its routes and types, which the server uses too, and a client of it.

mod credentials;
mod endpoint;
mod error;
mod http;
mod oci_config;
pub mod routes;
pub mod tls;
pub mod types;

pub use credentials::Credentials;
pub use endpoint::Endpoint;
pub use error::ClientError;
pub use http::Client;
pub use oci_config::signer;
