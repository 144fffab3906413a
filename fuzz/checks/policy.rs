//! A statement is refused in printable words, or reads back as the same statement.

use fanq_access::Statement;

pub(crate) fn check(input: &[u8]) {
    match Statement::parse(&String::from_utf8_lossy(input)) {
        Ok(statement) => assert_eq!(Statement::parse(&statement.to_string()), Ok(statement)),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
}
