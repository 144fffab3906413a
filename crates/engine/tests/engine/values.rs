//! The one place where each of the engine's inputs is built.

use std::time::Duration;

use bytes::BytesMut;
use fanq_engine::{Poll, Purge, Start};
use fanq_filter::{Filter, Syntax, Value};
use fanq_message::Draft;
use fanq_model::{
    Capability, CellId, GroupId, GroupSettings, Identity, Limits, PrimaryOptions, QueueSettings,
    Side, Source, Timestamp,
};

pub(crate) const VISIBILITY: Duration = secs(30);
pub(crate) const RETENTION: Duration = secs(1000);
pub(crate) const TICK: Duration = Duration::from_millis(1);
/// More messages than one turn's background work gets through.
pub(crate) const MANY: usize = 10_000;

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

pub(crate) fn start(limits: Limits, now: Timestamp, stopped_cleanly: bool, position: u64) -> Start {
    let identity = Identity { id: CellId(7), secret: [0xab; 16], name: "/".into() };
    Start { identity, limits, defaults: Default::default(), now, stopped_cleanly, position }
}

/// With consumer groups on.
pub(crate) fn queue_settings() -> QueueSettings {
    let mut settings = QueueSettings::new("q", "c");
    (settings.retention, settings.visibility) = (Some(RETENTION), VISIBILITY);
    settings.capabilities = vec![groups_on(|_| ())];
    settings
}

pub(crate) fn groups_on(change: impl FnOnce(&mut PrimaryOptions)) -> Capability {
    let mut options = PrimaryOptions::default();
    change(&mut options);
    Capability::ConsumerGroups(options)
}

pub(crate) fn group_settings(name: &str, source: &str) -> GroupSettings {
    let mut settings = GroupSettings::new(name);
    settings.filter = filter(source);
    settings
}

pub(crate) fn filter(source: &str) -> Filter {
    Filter::parse(source, Syntax::WIDEST).unwrap()
}

/// Takes all that is there, and does not wait.
pub(crate) fn poll(source: Source, change: impl FnOnce(&mut Poll)) -> Poll {
    let mut poll = Poll {
        source,
        limit: usize::MAX,
        max_bytes: u64::MAX,
        visibility: None,
        wait: Some(Duration::ZERO),
        channel: None,
        selector: None,
    };
    change(&mut poll);
    poll
}

pub(crate) fn purge(group: Option<GroupId>, sides: &[Side], channels: Option<&[&str]>) -> Purge {
    let channels = channels.map(|names| names.iter().map(|&name| name.into()).collect());
    Purge { group, sides: sides.to_vec(), channels }
}

pub(crate) fn dead(source: Source) -> Source {
    Source { side: Side::Dead, ..source }
}

pub(crate) fn draft(channel: &str, attributes: &[(&str, &str)], body: &str) -> Draft {
    let attributes = attributes.iter().map(|&(key, text)| (key, Value::Text(text.as_bytes())));
    Draft::native(&mut BytesMut::new(), channel, attributes, body.as_bytes()).unwrap()
}

/// Each word is a message: `body`, then `@channel` and `#team`, its one attribute, if it has them.
pub(crate) fn drafts(words: &str) -> Vec<Draft> {
    let one = |word: &str| {
        let (word, team) = word.split_once('#').map_or((word, None), |(a, b)| (a, Some(b)));
        let (body, channel) = word.split_once('@').unwrap_or((word, ""));
        draft(channel, team.map(|team| ("team", team)).as_slice(), body)
    };
    words.split_whitespace().map(one).collect()
}
