//! `fanq send`: publishes a message.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::queue_name::QueueName;
use crate::client::Client;
use crate::output::Format;
use crate::table::{Table, or_dash};

const EXAMPLES: &str = r#"Examples:
  fanq send orders 'order 17'
  fanq send orders '{"order": 17}' -a region=eu -a amount=250 --channel tenant-7"#;

/// Publish a message; it is on disk when this returns
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
queue: QueueName,
    /// The message's content
    #[arg(allow_negative_numbers = true)]
    body: String,
    /// An attribute for filters to look at; may be repeated
    #[arg(short, long = "attribute", value_name = "KEY=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// The channel to publish to
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    channel: Option<String>,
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
}

impl Command {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let mut attributes = BTreeMap::new();
        for (key, value) in &self.attributes {
            let is_new = attributes.insert(key, value).is_none();
            ensure!(is_new, "the attribute {key:?} is given twice; a key has one value");
        }
        let queue = self.queue.find(client).await?;
        let metadata = json!({ "channelId": self.channel, "customProperties": attributes });
        let put = json!({ "messages": [{ "content": self.body, "metadata": metadata }] });
        let Answer { messages: [sent] } =
            client.put(&queue.id, put.to_string().into()).await?.json()?;
        format.print(&sent, |sent| {
            let expires = or_dash(sent.expire_after.as_deref().unwrap_or_default());
            Table::new(["ID", "EXPIRES"], [[sent.id.to_string(), expires]])
        })
    }
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE, such as region=eu"),
    }
}
