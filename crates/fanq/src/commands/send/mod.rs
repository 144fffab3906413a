//! `fanq send`: publishes a message, or a file of them.

use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use data_encoding::BASE64;
use fanq_client::types::{NewMessage, NewMessages, Outcome};
use fanq_client::{Client, routes};
use fanq_message::{DEDUP_ID, DELAY};
use fanq_model::Limits;

use self::input::Input;
use super::attributes;
use super::queue_name::QueueName;
use crate::commands::hints::how_to_keep;
use crate::output::{Format, note};
use crate::table::Table;
use crate::units::{Millis, Size};

mod entry;
mod input;
mod upload;

const EXAMPLES: &str = r#"Examples:
  fanq send orders 'order 17'
  fanq send orders '{"order": 17}' -a region=eu -a amount=250 --channel tenant-7
  fanq send orders 'remind 17' --delay 3s --dedup-id reminder-17
  fanq send orders - < invoice.pdf
  fanq send orders --file orders.jsonl
  echo '{"content": "order 18", "attributes": {"region": "eu"}}' | fanq send orders"#;

/// Publish a message, or a file of them; they are on disk when this returns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The message's content, or - for all of standard input as one message [default: messages from
    /// standard input, as for --file]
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

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut message = self.without_content()?;
        match self.body.as_deref() {
            None => {
                return upload::run(
                    client,
                    format,
                    &self.queue,
                    Input::open(self.file.as_deref())?,
                    message,
                )
                .await;
            }
            Some("-") => read_content(&mut message)?,
            Some(body) => message.content = body.into(),
        }
        let mut sent = self
            .queue
            .call(client, &routes::SEND, &NewMessages { messages: vec![message] })
            .await?;
        let Some(sent) = sent.messages.pop() else { bail!("the server confirmed no message") };
        if sent.is_repeat && format == Format::Table {
            note(
                "The queue has seen this dedup id, so it stored nothing; this is the first message:",
            );
        }
        format.print(&sent, |sent| {
            let expires =
                if sent.expire_after.starts_with("9999-") { "never" } else { &sent.expire_after };
            Table::new(["ID", "EXPIRES"], [[sent.id.to_string(), expires.into()]])
        })?;
        match sent.outcome {
            Outcome::Accepted => {}
            Outcome::Kept => note("No group took the message, so the queue keeps it as unmatched."),
            Outcome::Dropped => note(format_args!(
                "warning: no group took the message, so it was dropped. {}",
                how_to_keep(&self.queue)
            )),
        }
        Ok(())
    }

    fn without_content(&self) -> Result<NewMessage> {
        let delay = self.delay.map(|delay| (DELAY.to_owned(), delay.0.to_string()));
        let dedup_id = self.dedup_id.clone().map(|id| (DEDUP_ID.to_owned(), id));
        let attributes =
            attributes::as_json(self.attributes.iter().cloned().chain(delay).chain(dedup_id))?;
        if self.body.is_none() && attributes.contains_key(DEDUP_ID) {
            bail!("one {DEDUP_ID} would make all but one message repeats; give each its own");
        }
        Ok(NewMessage { attributes, channel_id: self.channel.clone(), ..NewMessage::default() })
    }
}

/// Byte for byte.
fn read_content(message: &mut NewMessage) -> Result<()> {
    let (mut bytes, ceiling) = (Vec::new(), u64::from(Limits::MESSAGE_BYTES_CEILING));
    if io::Read::read_to_end(&mut io::Read::take(io::stdin(), ceiling + 1), &mut bytes)? as u64
        > ceiling
    {
        bail!(
            "standard input has over {}, which no server takes as one message; for many, leave the - out",
            Size(ceiling)
        );
    }
    message.content = String::from_utf8(bytes).unwrap_or_else(|binary| {
        message.content_encoding = Some("base64".into());
        BASE64.encode(binary.as_bytes())
    });
    Ok(())
}
