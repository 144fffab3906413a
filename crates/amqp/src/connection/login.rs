//! Finds out who a client is.

use std::net::IpAddr;

use fanq_access::{Authenticator, Caller};
use fanq_message::{Field, Table};

pub(super) fn mechanisms(authenticator: &Authenticator) -> &'static str {
    if authenticator.is_open() { "PLAIN AMQPLAIN ANONYMOUS" } else { "PLAIN AMQPLAIN" }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Denied {
    Mechanism,
    Credentials,
}

/// Also gives the user's name, which an open authenticator does not keep.
pub(super) async fn authenticate(
    authenticator: &Authenticator,
    peer: IpAddr,
    mechanism: &str,
    response: &[u8],
) -> Result<(String, Caller), Denied> {
    if mechanism == "ANONYMOUS" {
        // The user that RabbitMQ takes an anonymous client for.
        return Ok(("guest".into(), authenticator.anyone().or(Err(Denied::Credentials))?));
    }
    let (user, password) = credentials(mechanism, response)?;
    let caller = authenticator.sign_in(user, password, peer).await.or(Err(Denied::Credentials))?;
    Ok((user.into(), caller))
}

fn credentials<'a>(mechanism: &str, response: &'a [u8]) -> Result<(&'a str, &'a [u8]), Denied> {
    let given = match mechanism {
        "PLAIN" => plain(response),
        "AMQPLAIN" => amqplain(response),
        _ => return Err(Denied::Mechanism),
    };
    let (user, password) = given.ok_or(Denied::Credentials)?;
    Ok((str::from_utf8(user).or(Err(Denied::Credentials))?, password))
}

fn plain(response: &[u8]) -> Option<(&[u8], &[u8])> {
    // The first part names someone to act for, which RabbitMQ ignores too.
    let mut parts = response.splitn(3, |&byte| byte == 0).skip(1);
    parts.next().zip(parts.next())
}

fn amqplain(response: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = |key| match Table(response).field(key)? {
        Field::Text(text) | Field::Binary(text) => Some(text),
        _ => None,
    };
    text("LOGIN").zip(text("PASSWORD"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mechanism_names_its_user() {
        let cases: [(_, &[u8], _); 7] = [
            ("PLAIN", b"\0ann\0secret", Ok("ann")),
            ("PLAIN", b"boss\0ann\0", Ok("ann")),
            ("PLAIN", b"\0ann", Err(Denied::Credentials)),
            ("PLAIN", b"\0\xff\0secret", Err(Denied::Credentials)),
            ("AMQPLAIN", b"\x05LOGINS\0\0\0\x03ann\x08PASSWORDS\0\0\0\x01x", Ok("ann")),
            ("AMQPLAIN", b"\x05LOGINS\0\0\0\x03ann", Err(Denied::Credentials)),
            ("EXTERNAL", b"", Err(Denied::Mechanism)),
        ];
        for (mechanism, response, user) in cases {
            assert_eq!(
                credentials(mechanism, response).map(|(user, _)| user),
                user,
                "{response:?}"
            );
        }
    }
}
