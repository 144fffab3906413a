//! Defines each setting of the server, once. Its variable and its key follow from its flag.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Parser, ValueEnum};
use fanq_broker::Config;
use fanq_client::Endpoint;
use fanq_filter::Syntax;
use fanq_model::Limits;

use super::listener::Listen;
use super::logging::{LogFormat, LogLevel};
use crate::units::{Seconds, Size};

const TAGS: &str = "Tags";
const LIMITS: &str = "Limits";
const RESOURCES: &str = "Memory and disk";
const SECURITY: &str = "Security";
const LOGS: &str = "Logs";
const CLUSTER: &str = "Cluster";

const AFTER_HELP: &str = "\
Each flag is also a variable and a key of the --config file: --max-queues is FANQ_MAX_QUEUES and \
max-queues. A flag wins over a variable, and a variable over the file. Only --ephemeral is a flag alone.

Examples:
  fanq serve
  fanq serve --ephemeral
  fanq serve --data /var/lib/fanq --http localhost:8080 --log-format json
  fanq serve --config fanq.toml --oci-limits
  fanq serve --config node.toml --postgres postgres://fanq@db1,db2/fanq --advertise node1";

/// Run the server
#[derive(Debug, Parser)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Settings {
    /// Where queues and messages are stored; created if need be. Not used with --postgres
    #[arg(long, value_name = "DIR", default_value = "./fanq-data")]
    pub(super) data: PathBuf,

    /// Be a throwaway server for tests: a temporary directory that is removed at exit, free ports,
    /// and one line of JSON on standard output once it is ready. FANQ_* variables are ignored
    #[arg(long, conflicts_with_all = ["data", "postgres", "trust_postgres_durability", "advertise"])]
    pub(super) ephemeral: bool,

    /// Where the REST API, /api, the console, /metrics and /healthz listen: [http[s]://]HOST:PORT, or off; may be repeated
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7780", value_delimiter = ',')]
    pub(super) http: Vec<Listen>,

    /// Where AMQP 0-9-1 listens: [amqp[s]://]HOST:PORT, or off; may be repeated
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:5672", value_delimiter = ',')]
    pub(super) amqp: Vec<Listen>,

    /// Where STOMP listens: [stomp[s]://]HOST:PORT, or off; may be repeated
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:61613", value_delimiter = ',')]
    pub(super) stomp: Vec<Listen>,

    /// A TOML file of settings, and of queues and exchanges to create at the start
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// Kept for the topology in it, since a pipe can be read only once.
    #[arg(skip)]
    pub(super) config_text: String,

    /// The server's address as clients see it, when that is a proxy's
    #[arg(long, value_name = "URL", value_parser = Endpoint::parse_origin)]
    pub(super) public_url: Option<String>,

    /// Listen beyond loopback and answer to any Host, although nobody is authenticated
    #[arg(long, value_name = "BOOL", value_parser = switch, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true")]
    pub(super) insecure: Option<bool>,

    /// The attribute that new queues read each message's tag from
    #[arg(long, value_name = "NAME", help_heading = TAGS, value_parser = attribute_key)]
    pub(super) tag_header: Option<String>,

    /// How a consumer tag names the tags that it takes, in new queues
    #[arg(long, value_name = "HOW", help_heading = TAGS)]
    #[arg(default_value = "word", ignore_case = true)]
    pub(super) tag_match: TagMatch,

    /// Enforce OCI Queue's ranges and sizes, and refuse fanq's additions to the filter language
    #[arg(long, value_name = "BOOL", value_parser = switch, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", help_heading = LIMITS)]
    pub(super) oci_limits: Option<bool>,

    /// Characters in a filter, up to 4096
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    #[arg(default_value_t = Syntax::default().max_chars)]
    #[arg(value_parser = count(1, Syntax::WIDEST.max_chars))]
    pub(super) max_filter_chars: usize,

    /// Consumer groups in a queue, besides the primary
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = count(0, 1_000_000))]
    #[arg(default_value_t = Limits::default().max_groups_per_queue)]
    pub(super) max_groups_per_queue: usize,

    /// Different selectors in use at once, in each group of a queue
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = count(1, 1_000_000))]
    #[arg(default_value_t = Limits::default().max_selectors_per_group)]
    pub(super) max_selectors_per_group: usize,

    /// How long an AMQP delivery may go unacknowledged before its channel is closed
    #[arg(long, value_name = "DURATION", help_heading = LIMITS, value_parser = timeout)]
    #[arg(default_value_t = Seconds(Limits::default().consumer_timeout.as_secs() as u32))]
    pub(super) consumer_timeout: Seconds,

    /// Open connections, for each protocol
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = count(1, 10_000_000))]
    #[arg(default_value_t = 50_000)]
    pub(super) max_connections: usize,

    /// Messages in one call
    #[arg(long, value_name = "N", help_heading = LIMITS, value_parser = count(1, 100_000))]
    #[arg(default_value_t = 1000)]
    pub(super) max_batch_messages: usize,

    /// The size of a message with its attributes, up to 128MiB
    #[arg(long, value_name = "SIZE", help_heading = LIMITS, value_parser = message_size)]
    #[arg(default_value_t = Size(Limits::default().max_message_bytes.into()))]
    pub(super) max_message_bytes: Size,

    /// Queues in each cell
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = count_quota)]
    pub(super) max_queues: Quota,

    /// Channels that hold messages, in each group of a queue
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = count_quota)]
    pub(super) max_channels_per_queue: Quota,

    /// Messages received and not yet deleted, in each group of a queue
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = count_quota)]
    pub(super) max_in_flight: Quota,

    /// The size of the messages in each group of a queue
    #[arg(long, value_name = "SIZE", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = size_quota)]
    pub(super) max_queue_bytes: Quota,

    /// REST requests a second, for each queue and operation
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = count_quota)]
    pub(super) max_requests_per_second: Quota,

    /// REST message bytes a second, for each queue and direction
    #[arg(long, value_name = "SIZE", help_heading = LIMITS)]
    #[arg(default_value = "off", value_parser = size_quota)]
    pub(super) max_bytes_per_second: Quota,

    /// Memory for all messages on their way in or out; past it, clients wait. By default a quarter of the machine's or the container's
    #[arg(long, value_name = "SIZE", help_heading = RESOURCES, value_parser = memory_size)]
    pub(super) memory_budget: Option<Size>,

    /// Memory for each cell's latest messages; the rest are read from disk
    #[arg(long, value_name = "SIZE", help_heading = RESOURCES)]
    #[arg(default_value_t = Size(Config::default().cache_bytes as u64))]
    pub(super) cache_bytes: Size,

    /// Publishing stops while the disk has less than this free
    #[arg(long, value_name = "SIZE", help_heading = RESOURCES)]
    #[arg(default_value_t = Size(Config::default().min_free_bytes))]
    pub(super) min_free_bytes: Size,

    /// The least severe events to log
    #[arg(long, value_name = "LEVEL", help_heading = LOGS)]
    #[arg(default_value = "info", ignore_case = true)]
    pub(super) log_level: LogLevel,

    /// How events are written to standard error
    #[arg(long, value_name = "FORMAT", help_heading = LOGS)]
    #[arg(default_value = "text", ignore_case = true)]
    pub(super) log_format: LogFormat,

    /// A TOML file of users and policies; SIGHUP reads it again
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    pub(super) access: Option<PathBuf>,

    /// The certificate chain for TLS on every address that does not say otherwise, as PEM; SIGHUP reads it again
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    pub(super) tls_cert: Option<PathBuf>,

    /// Its private key, as PEM; SIGHUP reads it again
    #[arg(long, value_name = "FILE", help_heading = SECURITY)]
    pub(super) tls_key: Option<PathBuf>,

    /// Store everything in this database, as one node of a cluster: postgres://USER@HOST/DB
    // Text, since a value that its parser refuses is repeated in the error.
    #[arg(long, value_name = "URL", help_heading = CLUSTER)]
    pub(super) postgres: Option<String>,

    /// Accept a database with fsync or full_page_writes off, as on a host that is durable by other means
    #[arg(long, value_name = "BOOL", value_parser = switch, num_args = 0..=1)]
    #[arg(require_equals = true, default_missing_value = "true", help_heading = CLUSTER)]
    pub(super) trust_postgres_durability: Option<bool>,

    /// The name or address by which the other nodes reach this one, if not its listeners' own
    #[arg(long, value_name = "HOST", help_heading = CLUSTER, value_parser = host)]
    pub(super) advertise: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum TagMatch {
    Word,
    Contains,
}

impl From<TagMatch> for fanq_model::TagMatch {
    fn from(how: TagMatch) -> Self {
        match how {
            TagMatch::Word => Self::Word,
            TagMatch::Contains => Self::Contains,
        }
    }
}

/// A limit that `off` lifts, so that a flag can undo what the file says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quota(Option<u64>);

impl Quota {
    pub(super) fn get<T: TryFrom<u64>>(self) -> Option<T> {
        // A limit too large for its counter can never be reached.
        self.0.and_then(|limit| limit.try_into().ok())
    }
}

fn count_quota(text: &str) -> Result<Quota, &'static str> {
    quota(text, text.parse().ok()).ok_or("use a whole number above 0, or off")
}

fn size_quota(text: &str) -> Result<Quota, &'static str> {
    let bytes = text.parse().ok().map(|Size(bytes)| bytes);
    quota(text, bytes).ok_or("use a size above 0 such as 16MiB, or off")
}

fn quota(text: &str, amount: Option<u64>) -> Option<Quota> {
    match amount {
        Some(1..) => Some(Quota(amount)),
        _ => text.eq_ignore_ascii_case("off").then_some(Quota(None)),
    }
}

fn count(least: u64, most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most as u64)
}

fn message_size(text: &str) -> Result<Size, String> {
    Size::parse_within(text, 1, Limits::MESSAGE_BYTES_CEILING.into())
}

fn memory_size(text: &str) -> Result<Size, String> {
    Size::parse_within(text, 8 << 20, 1 << 50)
}

fn attribute_key(text: &str) -> Result<String, &'static str> {
    let fits = (1..=255).contains(&text.len());
    fits.then(|| text.to_owned()).ok_or("use a name of 1 to 255 bytes")
}

fn host(text: &str) -> Result<String, &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match text.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(address)) => Ok(format!("[{address}]")),
        _ if (1..=255).contains(&text.len()) && text.bytes().all(is_plain) => Ok(text.into()),
        _ => Err("give a host's name or address without a port; the ports are the listeners'"),
    }
}

fn timeout(text: &str) -> Result<Seconds, &'static str> {
    match text.parse()? {
        Seconds(0) => Err("use a duration of at least 1s"),
        seconds => Ok(seconds),
    }
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("use true, yes or 1, or false, no or 0"),
    }
}
