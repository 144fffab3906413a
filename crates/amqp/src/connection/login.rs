//! Finds out who a client is.

use fanq_message::{Field, Table};

pub(super) const MECHANISMS: &str = "PLAIN AMQPLAIN ANONYMOUS";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Denied {
    Mechanism,
    Credentials,
}

/// Gives the user's name. The server keeps no users, so all well-formed credentials pass.
pub(super) fn authenticate(mechanism: &str, response: &[u8]) -> Result<String, Denied> {
    let credentials = match mechanism {
        "PLAIN" => plain(response),
        "AMQPLAIN" => amqplain(response),
        // The user that RabbitMQ takes an anonymous client for.
        "ANONYMOUS" => return Ok("guest".into()),
        _ => return Err(Denied::Mechanism),
    };
    let (user, _password) = credentials.ok_or(Denied::Credentials)?;
    String::from_utf8(user.into()).or(Err(Denied::Credentials))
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
        let cases: [(_, &[u8], _); 8] = [
            ("PLAIN", b"\0ann\0secret", Ok("ann")),
            ("PLAIN", b"boss\0ann\0", Ok("ann")),
            ("PLAIN", b"\0ann", Err(Denied::Credentials)),
            ("PLAIN", b"\0\xff\0secret", Err(Denied::Credentials)),
            ("AMQPLAIN", b"\x05LOGINS\0\0\0\x03ann\x08PASSWORDS\0\0\0\x01x", Ok("ann")),
            ("AMQPLAIN", b"\x05LOGINS\0\0\0\x03ann", Err(Denied::Credentials)),
            ("ANONYMOUS", b"", Ok("guest")),
            ("EXTERNAL", b"", Err(Denied::Mechanism)),
        ];
        for (mechanism, response, user) in cases {
            assert_eq!(authenticate(mechanism, response), user.map(String::from), "{response:?}");
        }
    }
}
