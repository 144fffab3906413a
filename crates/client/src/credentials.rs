//! What a client proves itself with.

use ::http::Request;
use ::http::header::AUTHORIZATION;
use anyhow::Result;
use data_encoding::BASE64;
use fanq_access::Signer;

pub enum Credentials {
    None,
    Password { user: String, password: String },
    Key(Box<Signer>),
}

impl Credentials {
    pub(crate) fn add_to<B>(&self, request: &mut Request<B>, body: &[u8]) -> Result<()> {
        match self {
            Self::None => {}
            Self::Password { user, password } => {
                let login = BASE64.encode(format!("{user}:{password}").as_bytes());
                request.headers_mut().insert(AUTHORIZATION, format!("Basic {login}").try_into()?);
            }
            Self::Key(signer) => signer.sign(request, body)?,
        }
        Ok(())
    }

    /// What to do about a 401.
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::None => {
                "sign in with --user NAME (the password is FANQ_PASSWORD, or is asked for) or --oci-config FILE"
            }
            Self::Password { .. } => {
                "check --user or FANQ_USER, and FANQ_PASSWORD; a server knows a new user after SIGHUP"
            }
            Self::Key(_) => {
                "check --oci-config and --profile; a server knows a new key after SIGHUP"
            }
        }
    }
}
