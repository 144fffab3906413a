//! The simulation's messages and filters. Its own code judges one by the other.

use std::time::Duration;

use bytes::BytesMut;
use fanq_filter::{Filter, Syntax};
use fanq_message::{Draft, Envelope, Field, Properties, Property, TableWriter};
use fanq_model::Timestamp;
use fastrand::Rng;

pub(super) const TAGS: [&str; 3] = ["tag1", "tag10", "tag2"];
/// Follows the number in a body, so that a search of the disk finds it.
const MARK: &[u8] = b"<body>";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Message {
    /// No other message has it, and the body follows from it.
    pub(super) number: u64,
    pub(super) team: u8,
    pub(super) level: u8,
    pub(super) tag: Option<&'static str>,
    pub(super) delay: Duration,
    pub(super) dedup_id: Option<u8>,
    pub(super) transient: bool,
    /// Set when it is stored.
    pub(super) published: Timestamp,
    /// The rest is of one holder's. When a replay gave it a new retention.
    pub(super) renewed: Timestamp,
    /// Whether the holder is right with it or without it.
    pub(super) is_unsure: bool,
    /// Whether it is transient, and a history or a replay has carried it over a restart.
    pub(super) has_outlived: bool,
}

impl Message {
    pub(super) fn random(dice: &mut Rng, number: u64, may_be_transient: bool) -> Self {
        let transient = may_be_transient && dice.u8(..6) == 0;
        Self {
            number,
            team: dice.u8(..3),
            level: dice.u8(..5),
            tag: TAGS.get(dice.usize(..4)).copied(),
            delay: Duration::from_millis(if dice.u8(..8) == 0 { dice.u64(..3000) } else { 0 }),
            dedup_id: (!transient && dice.u8(..5) == 0).then(|| dice.u8(..6)),
            transient,
            published: Timestamp::default(),
            renewed: Timestamp::default(),
            is_unsure: false,
            has_outlived: false,
        }
    }

    /// As a dead-letter exchange sends it on.
    pub(super) fn copy(self, now: Timestamp) -> Self {
        Self { delay: Duration::ZERO, dedup_id: None, published: now, ..self }
    }

    pub(super) fn number_in(body: &[u8]) -> u64 {
        u64::from_be_bytes(*body.first_chunk().unwrap())
    }

    pub(super) fn numbers_in(file: &[u8]) -> impl Iterator<Item = u64> {
        let marked = file.windows(8 + MARK.len()).filter(|it| it[8] == MARK[0] && it[8..] == *MARK);
        marked.map(Self::number_in)
    }

    pub(super) fn as_published(self) -> Self {
        Self { renewed: Timestamp::default(), is_unsure: false, ..self }
    }

    pub(super) fn body(&self) -> Vec<u8> {
        let mut dice = Rng::with_seed(self.number);
        let mut body =
            vec![0; if dice.u8(..20) == 0 { dice.usize(..3000) } else { dice.usize(..200) }];
        dice.fill(&mut body);
        [&self.number.to_be_bytes(), MARK, &body[..]].concat()
    }

    pub(super) fn channel(&self) -> &'static str {
        ["", "", "a", "b"][self.number as usize % 4]
    }

    pub(super) fn draft(&self, exchange: &str, routing_key: &str) -> Draft {
        let mut headers = TableWriter::default();
        headers
            .put_text("team", &format!("t{}", self.team))
            .put("level", Field::Integer(self.level.into()));
        self.tag.map(|tag| headers.put_text("tag", tag));
        self.dedup_id.map(|id| headers.put("x-dedup-id", Field::Integer(id.into())));
        if !self.delay.is_zero() {
            headers.put("x-delay", Field::Integer(self.delay.as_millis() as i64));
        }
        let (mode, priority) = ([if self.transient { 1 } else { 2 }], [self.level]);
        let mut properties = Properties::default();
        properties.set(Property::Headers, Some(headers.table().0));
        properties.set(Property::DeliveryMode, Some(&mode));
        properties.set(Property::Priority, Some(&priority));
        let channel = self.channel();
        let envelope = Envelope { exchange, routing_key, channel, ..Envelope::default() };
        Draft::new(&mut BytesMut::new(), envelope, &properties, &properties.to_vec(), &self.body())
            .unwrap()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    All,
    Team(u8),
    OtherTeamAbove(u8, u8),
}

impl Rule {
    pub(super) fn random(dice: &mut Rng) -> Self {
        [Self::All, Self::Team(dice.u8(..3)), Self::OtherTeamAbove(dice.u8(..3), dice.u8(..3))]
            [dice.usize(..3)]
    }

    pub(super) fn takes(self, message: &Message) -> bool {
        match self {
            Self::All => true,
            Self::Team(team) => message.team == team,
            Self::OtherTeamAbove(team, level) => message.team != team && message.level > level,
        }
    }

    pub(super) fn filter(self) -> Filter {
        let source = match self {
            Self::All => String::new(),
            Self::Team(team) => format!(":team = 't{team}'"),
            Self::OtherTeamAbove(team, level) => format!(":team != 't{team}' AND :level > {level}"),
        };
        Filter::parse(&source, Syntax::WIDEST).unwrap()
    }
}
