//! What a caller is told, and what the log says, when an operation is not allowed.

use std::fmt;

use tracing::field::display;

use crate::operation::Operation;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Denied {
    pub operation: Operation,
    pub of_stored_user: bool,
}

impl fmt::Display for Denied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (operation, permission) = (self.operation, self.operation.permission());
        match operation {
            _ if self.of_stored_user => {
                write!(f, "{operation} needs {}", operation.of_stored_user())
            }
            Operation::ChangeUsers => {
                write!(
                    f,
                    "{operation} needs every permission, which `manage queues in tenancy` gives"
                )
            }
            _ => {
                let (name, grant) = (permission.name(), permission.lowest_grant());
                write!(f, "{operation} needs the permission {name}, which `{grant}` gives")
            }
        }
    }
}

pub(crate) fn log_denial(
    user: &str,
    operation: Operation,
    target: &Target<'_>,
    detail: Option<&dyn fmt::Display>,
) {
    let (permission, detail) = (operation.permission().name(), detail.map(display));
    tracing::warn!(?user, %operation, permission, %target, detail, "denied");
}
