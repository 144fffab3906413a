//! `fanq demo`: a server with something to look at, which leaves nothing behind.

mod billing;
mod notifications;

use std::net::TcpListener;
use std::path::Path;

use anyhow::Result;
use clap::{Args, Parser};
use fanq_broker::Broker;

use super::{Addresses, Settings};
use crate::output::{note, print};

const STORY: &str = "\
billing        fans out to three groups by their filters. Its primary group is disabled, so
               what matches no filter is dropped, and invoices in XXX become dead letters.
notifications  has three consumers, which each get only their tag: email, sms or push.
               Nobody takes fax, so those wait and hold nothing up.";

/// Start a server on a temporary directory, with example queues and live traffic
#[derive(Args)]
#[command(after_help = "Examples:
  fanq demo
  fanq demo --http 127.0.0.1:8080")]
pub(crate) struct Command {
    /// Where the console and the REST API listen [default: 127.0.0.1:7780, or any free port]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Where AMQP listens, or off [default: 127.0.0.1:5672, or any free port]
    #[arg(long, value_name = "ADDR")]
    amqp: Option<String>,
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        let http = self.http.unwrap_or_else(|| if_free("127.0.0.1:7780"));
        let amqp = self.amqp.unwrap_or_else(|| if_free("127.0.0.1:5672"));
        let flags = [
            "demo",
            "--http",
            &http,
            "--amqp",
            &amqp,
            "--stomp",
            "off",
            "--log-level",
            "warn",
            "--ephemeral",
        ];
        let settings = Settings::try_parse_from(flags).unwrap_or_else(|mistake| mistake.exit());
        let config_text = include_str!("topology.toml").into();
        super::run_beside(Settings { config_text, ..settings }, perform)
    }
}

fn if_free(address: &str) -> String {
    if TcpListener::bind(address).is_ok() { address } else { "127.0.0.1:0" }.into()
}

async fn perform(broker: Broker, addresses: Addresses, _data: &Path) {
    STORY.lines().chain([""]).for_each(note);
    if let Some(http) = addresses.first(fanq_cluster::Protocol::Http) {
        note(format_args!(
            "Try `fanq top --url {http}`, or open the console. Ctrl-C ends the demo."
        ));
        _ = print(&format!("http://{http}/console\n"));
    }
    let cell = broker.cells().remove(0);
    // A visitor may delete any queue or group, which ends only its own traffic.
    tokio::join!(billing::perform(&cell), notifications::perform(&cell));
}

fn pick<T: Copy>(choices: &[T]) -> T {
    choices[fastrand::usize(..choices.len())]
}

/// Waits about `millis`, more or less in slow waves, so that the charts have a shape.
async fn pause(millis: f64) {
    let seconds = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let wave = 1.0 + 0.5 * (seconds / 7.0).sin();
    let span = millis * wave * (0.5 + fastrand::f64()) / 1000.0;
    tokio::time::sleep(std::time::Duration::from_secs_f64(span)).await;
}
