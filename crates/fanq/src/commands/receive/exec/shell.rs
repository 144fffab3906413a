//! Runs the user's command for one message, with the body on its standard input.
//!
//! Invariant: nothing of a message is ever part of the text that the shell reads.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};

use anyhow::{Result, anyhow, ensure};
use data_encoding::BASE64;
use fanq_client::types::Message;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::task::spawn_blocking;

use super::environment;

const SHELL: &str = "/bin/sh";

pub(super) struct Shell {
    command: String,
    /// Each command with its file. It leads a process group, so a terminal's Ctrl-C lets it finish.
    running: Mutex<HashMap<Pid, PathBuf>>,
}

impl Shell {
    /// Checks the command's syntax, so that a slip costs no message a delivery.
    pub(super) fn new(command: &str) -> Result<Self> {
        ensure!(
            !command.trim().is_empty(),
            "--exec is blank, which would delete every message; give a command"
        );
        let check =
            Command::new(SHELL).args(["-n", "-c", "--", command]).output().map_err(cannot_run)?;
        ensure!(
            check.status.success(),
            "the shell cannot read the command of --exec ({}); check its quotes",
            String::from_utf8_lossy(&check.stderr).trim()
        );
        temporary_file("")?;
        Ok(Self { command: command.into(), running: Mutex::default() })
    }

    pub(super) async fn run(&self, mut message: Message) -> Result<ExitStatus> {
        let body = take_body(&mut message)?;
        message.visible_after = None;
        let file = temporary_file(&(serde_json::to_string(&message)? + "\n"))?;
        let mut command = Command::new(SHELL);
        command.args(["-c", "--", &self.command]).stdin(Stdio::piped()).process_group(0);
        environment::set(&mut command, &message, &file);
        let mut child = command.spawn().map_err(cannot_run)?;
        let (group, input) = (Pid::from_child(&child), child.stdin.take().expect("it is piped"));
        self.running.lock().insert(group, file.to_path_buf());
        let mut exit = spawn_blocking(move || child.wait());
        let (fed, status) = tokio::select! {
            status = &mut exit => (Ok(()), status),
            fed = feed(input, &body) => (fed, exit.await),
        };
        self.running.lock().remove(&group);
        fed.and(status?).map_err(cannot_run)
    }

    /// Ends the commands that still run, and leaves no file behind.
    pub(super) fn abandon(&self) {
        for (&group, file) in self.running.lock().iter() {
            // Either may be gone already.
            let _ = kill_process_group(group, Signal::TERM);
            let _ = std::fs::remove_file(file);
        }
    }
}

fn take_body(message: &mut Message) -> Result<Vec<u8>> {
    let content = message.content.take().unwrap_or_default();
    Ok(match message.content_encoding.take() {
        Some(_) => BASE64.decode(content.as_bytes())?,
        None => content.into_bytes(),
    })
}

async fn feed(input: ChildStdin, body: &[u8]) -> io::Result<()> {
    match pipe::Sender::from_owned_fd(input.into())?.write_all(body).await {
        // A command need not read its input.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        fed => fed,
    }
}

fn cannot_run(cause: io::Error) -> anyhow::Error {
    anyhow!("cannot run {SHELL}: {cause}; --exec needs it, and room for --parallel processes")
}

/// Only this user can read it.
fn temporary_file(text: &str) -> Result<TempPath> {
    let written = NamedTempFile::with_prefix("fanq-message-").and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        Ok(file.into_temp_path())
    });
    written.map_err(|cause| {
        anyhow!("cannot write a temporary file: {cause}; set TMPDIR to a directory with room")
    })
}
