//! Finds the near misses of a name that selects what a request acts on.
//!
//! Protocols ignore the names that they do not know. If one was meant to select a group or some of
//! its messages, the request would consume or destroy others, so a front end refuses it.

/// One way in which an operation selects, and how a client must ask for it.
#[derive(Clone, Copy, Debug)]
pub struct Selecting {
    /// What fanq's protocols, Oracle's tools and other brokers call it, as `letters_of` gives them.
    synonyms: &'static [&'static str],
    /// `Err` is the remedy, where the operation has no such name.
    name: Result<&'static str, &'static str>,
}

impl Selecting {
    pub const GROUP: Self = Self::known_as(&[
        "consumergroupid",
        "consumergroupname",
        "consumergroup",
        "groupid",
        "groupname",
        "group",
    ]);
    pub const FILTER: Self = Self::known_as(&[
        "filter",
        "selector",
        "consumergroupfilter",
        "messagefilter",
        "messageselector",
        "filterexpression",
    ]);
    pub const CHANNEL: Self = Self::known_as(&["channelfilter", "channelid", "channel"]);
    /// For a name that has no synonyms.
    pub const OTHER: Self = Self::known_as(&[]);

    const fn known_as(synonyms: &'static [&'static str]) -> Self {
        Self { synonyms, name: Err("leave it out") }
    }

    /// The operation takes it under this name alone.
    pub const fn by(self, name: &'static str) -> Self {
        Self { name: Ok(name), ..self }
    }

    /// The operation takes it under no name.
    pub const fn refused(self, remedy: &'static str) -> Self {
        Self { name: Err(remedy), ..self }
    }

    pub fn name(self) -> Option<&'static str> {
        self.name.ok()
    }

    /// Whether a client that gave this name meant this way of selecting.
    pub fn is_meant_by(self, given: &str) -> bool {
        let given = letters_of(given);
        self.name.is_ok_and(|name| resembles(&given, &letters_of(name)))
            || self.synonyms.iter().any(|synonym| resembles(&given, synonym))
    }

    /// What to do instead, if `given` is a near miss.
    pub fn remedy_for(self, given: &str) -> Option<String> {
        (self.name != Ok(given) && self.is_meant_by(given))
            .then(|| self.name.map_or_else(str::to_owned, |name| format!("write {name}")))
    }
}

/// In lower case, and without separators or an `x-` in front.
fn letters_of(name: &str) -> String {
    let name = name.trim_start();
    let name =
        name.strip_prefix(['x', 'X']).and_then(|it| it.strip_prefix(['-', '_'])).unwrap_or(name);
    name.chars().filter(|it| it.is_alphanumeric()).map(|it| it.to_ascii_lowercase()).collect()
}

/// A longer name may have more typing errors before it is another word.
fn resembles(given: &str, right: &str) -> bool {
    let max_errors = match right.len() {
        ..=3 => 0,
        4..=8 => 1,
        _ => 2,
    };
    // Every request passes here, so what is cheap comes first: an error brings one strange letter at most.
    given.chars().count().abs_diff(right.len()) <= max_errors
        && given.chars().filter(|&letter| !right.contains(letter)).nth(max_errors).is_none()
        && strsim::osa_distance(given, right) <= max_errors
}
