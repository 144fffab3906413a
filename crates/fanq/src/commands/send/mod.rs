//! `fanq send`: publishes a message, or a file of them.

mod entry;
mod input;
mod upload;

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use fanq_message::{DEDUP_ID, DELAY};
use serde::{Deserialize, Serialize};

use self::entry::{Entry, Metadata};
use self::input::Input;
use super::attributes;
use super::queue_name::QueueName;
use crate::client::{Client, Messages};
use crate::output::{Format, note};
use crate::table::{Table, or_dash};
use crate::units::Millis;

const EXAMPLES: &str = r#"Examples:
  fanq send orders 'order 17'
  fanq send orders '{"order": 17}' -a region=eu -a amount=250 --channel tenant-7
  fanq send orders 'remind 17' --delay 3s --dedup-id reminder-17
  fanq send orders --file orders.jsonl
  echo '{"content": "order 18", "attributes": {"region": "eu"}}' | fanq send orders"#;

/// Publish a message, or a file of them; they are on disk when this returns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The message's content [default: messages from standard input, as for --file]
    #[arg(allow_negative_numbers = true)]
    body: Option<String>,
    /// Send these messages: JSON Lines as `receive --json` prints them, or the JSON array that
    /// OCI's CLI takes. The other options fill in what a message does not say
    #[arg(long, conflicts_with = "body")]
    file: Option<PathBuf>,
    /// An attribute for filters to look at; may be repeated
    #[arg(short, long = "attribute", value_name = "KEY=VALUE", value_parser = attributes::parse)]
    attributes: Vec<(String, String)>,
    /// The channel to publish to
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    channel: Option<String>,
    /// How long to hold the message back from consumers, such as 500ms or 3s
    #[arg(long, value_name = "DURATION")]
    delay: Option<Millis>,
    /// Store nothing if a message with this id came within the queue's --dedup-window
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    #[arg(requires = "body", conflicts_with = "file")]
    dedup_id: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    messages: [Confirmation; 1],
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Confirmation {
    id: u64,
    expire_after: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_repeat: bool,
}

impl Command {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let metadata = self.metadata()?;
        let Some(content) = self.body else {
            let input = Input::open(self.file.as_deref())?;
            let queue = self.queue.find_id(client).await?;
            return upload::run(client, format, &queue, input, metadata).await;
        };
        let queue = self.queue.find_id(client).await?;
        let put = Messages { messages: vec![Entry { content, content_encoding: None, metadata }] };
        let Answer { messages: [sent] } =
            client.put(&queue, serde_json::to_vec(&put)?.into()).await?.json()?;
        if sent.is_repeat && format == Format::Table {
            note(
                "The queue has seen this dedup id, so it stored nothing; this is the first message:",
            );
        }
        format.print(&sent, |sent| {
            let expires = match sent.expire_after.as_deref().unwrap_or_default() {
                // OCI's API has no word for it, so the server gives the last year that it can.
                time if time.starts_with("9999-") => "never".to_owned(),
                time => or_dash(time),
            };
            Table::new(["ID", "EXPIRES"], [[sent.id.to_string(), expires]])
        })
    }

    fn metadata(&self) -> Result<Metadata> {
        let delay = self.delay.map(|delay| (DELAY.to_owned(), delay.0.to_string()));
        let dedup_id = self.dedup_id.clone().map(|id| (DEDUP_ID.to_owned(), id));
        let all = attributes::by_key(self.attributes.iter().cloned().chain(delay).chain(dedup_id))?;
        if self.body.is_none() && all.contains_key(DEDUP_ID) {
            bail!("one {DEDUP_ID} would make all but one message repeats; give each its own");
        }
        let as_json = |(key, text)| Ok((key, serde_json::value::to_raw_value(&text)?));
        let custom_properties = all.into_iter().map(as_json).collect::<Result<_>>()?;
        Ok(Metadata { channel_id: self.channel.clone(), custom_properties })
    }
}
