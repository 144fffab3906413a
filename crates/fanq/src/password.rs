//! Gets a password, but never from an argument, which other users of the machine can see.

use std::io::{self, IsTerminal, Read};

use anyhow::{Result, anyhow, ensure};

use crate::connection::variable;

const MAX_BYTES: u64 = 1024;

pub(crate) fn from_variable() -> Result<Option<String>> {
    let password = variable("FANQ_PASSWORD").map(|value| value.into_string()).transpose();
    password.map_err(|_| anyhow!("FANQ_PASSWORD is not UTF-8"))
}

/// `otherwise` is the remedy when there is nobody to ask.
pub(crate) fn ask(prompt: &str, otherwise: &str) -> Result<String> {
    ensure!(
        io::stderr().is_terminal(),
        "there is no terminal to ask for the password on; {otherwise}"
    );
    rpassword::prompt_password(prompt)
        .map_err(|cause| anyhow!("cannot ask for the password: {cause}; {otherwise}"))
}

pub(crate) fn from_stdin() -> Result<String> {
    let text = fanq_model::text::read_text_from(io::stdin().take(2 * MAX_BYTES))
        .map_err(|cause| anyhow!("cannot read the password from standard input: {cause}"))?;
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

pub(crate) fn hash(password: &str) -> Result<String> {
    let fits = (1..=MAX_BYTES).contains(&(password.len() as u64));
    // AMQP and STOMP have no way to send some control characters.
    ensure!(
        fits && !password.contains(char::is_control),
        "a password is one line of 1 to {MAX_BYTES} bytes, without control characters"
    );
    fanq_access::hash_password(password)
        .map_err(|cause| anyhow!("cannot hash the password: {cause}"))
}
