//! One entry of a file, read by type and range. A refusal names its key and says what to write.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use toml::de::{DeTable, DeValue};

use crate::bounds::MOST_NAME_CHARS;
use crate::mistake::{Checked, Flaw};
use crate::text;

/// An AMQP short string.
pub(crate) const MAX_NAME_BYTES: usize = 255;

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub(crate) key: &'a str,
    pub(crate) offset: usize,
    pub(crate) value: &'a DeValue<'a>,
    /// A table with no heading or braces of its own, as `a` is in `[a.b]` and in `a.b = 1`.
    is_only_named: bool,
}

/// In the order of their lines.
pub(crate) fn entries<'a>(table: &'a DeTable<'a>) -> Vec<Node<'a>> {
    let mut nodes = Vec::new();
    for (key, value) in table.iter() {
        // The parser gives such a table the place of its key.
        let (offset, is_only_named) = (key.span().start, key.span() == value.span());
        nodes.push(Node { key: key.get_ref(), offset, value: value.get_ref(), is_only_named });
    }
    nodes.sort_by_key(|node| node.offset);
    nodes
}

/// fanq's own keys may be written in any case, and with underscores.
pub(crate) fn spelling(key: &str) -> String {
    key.to_ascii_lowercase().replace('_', "-")
}

/// Pairs each entry with its key among `known`. `owner` is what the table stands for.
pub(crate) fn identify<'a>(
    nodes: Vec<Node<'a>>,
    known: &[&'static str],
    owner: &str,
) -> Checked<Vec<(&'static str, Node<'a>)>> {
    let mut seen = HashSet::new();
    let identify = |node: Node<'a>| {
        let spelt = spelling(node.key);
        match known.iter().find(|&&key| key == spelt) {
            Some(&key) if seen.insert(key) => Ok((key, node)),
            Some(_) => Err(node.invalid("is set twice; keep one of its two spellings")),
            None => {
                let remedy = suggest(spelt.trim_start_matches("x-"), known.iter().copied())
                    .unwrap_or_else(|| format!("its keys are {}", known.join(", ")));
                Err(node.flaw(format!("unknown key {:?} in {owner}; {remedy}", node.key)))
            }
        }
    };
    nodes.into_iter().map(identify).collect()
}

/// A question about the most similar of `names`, if any is similar at all.
pub(crate) fn suggest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let typed: String = typed.to_lowercase().chars().take(MAX_NAME_BYTES).collect();
    let scored = names.map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    let (_, meant) =
        scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean {meant:?}?"))
}

impl<'a> Node<'a> {
    pub(crate) fn flaw(self, message: String) -> Flaw {
        Flaw { offset: self.offset, message }
    }

    pub(crate) fn invalid(self, why: impl Display) -> Flaw {
        self.flaw(format!("{} {why}", text::key(self.key)))
    }

    /// `shape` shows how to write the table.
    pub(crate) fn table(self, shape: &str) -> Checked<Vec<Node<'a>>> {
        let table = self.value.as_table().map(entries);
        table.ok_or_else(|| self.invalid(format_args!("must be a table; write it as {shape}")))
    }

    /// Whether this table is there only because the file has tables inside it.
    pub(crate) fn is_implied(self) -> bool {
        let holds_only_tables =
            |table: &DeTable<'_>| table.values().all(|it| it.get_ref().is_table());
        self.is_only_named && self.value.as_table().is_some_and(holds_only_tables)
    }

    /// Each item goes by the key of the array.
    pub(crate) fn items(self) -> Option<impl Iterator<Item = Node<'a>>> {
        let items = self.value.as_array()?.iter();
        Some(items.map(move |it| Node { offset: it.span().start, value: it.get_ref(), ..self }))
    }

    pub(crate) fn text(self) -> Checked<&'a str> {
        self.value.as_str().ok_or_else(|| self.invalid("must be text; put it in quotes"))
    }

    pub(crate) fn short_text(self) -> Checked<String> {
        match self.text()? {
            text if text.len() <= MAX_NAME_BYTES => Ok(text.to_owned()),
            _ => Err(self.invalid(format_args!("must have at most {MAX_NAME_BYTES} bytes"))),
        }
    }

    /// Of a queue or a group.
    pub(crate) fn name(self, name: &str) -> Checked<String> {
        let count = name.chars().count();
        if !(1..=MOST_NAME_CHARS as usize).contains(&count) {
            let rule = format!("a name must have 1 to {MOST_NAME_CHARS} characters, not {count}");
            return Err(self.flaw(rule));
        }
        Ok(name.to_owned())
    }

    pub(crate) fn flag(self) -> Checked<bool> {
        let quoted = || self.value.as_str()?.trim().to_ascii_lowercase().parse().ok();
        self.value.as_bool().or_else(quoted).ok_or_else(|| self.invalid("must be true or false"))
    }

    /// With or without quotes.
    pub(crate) fn as_integer(self) -> Option<i64> {
        match self.value {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok(),
            other => other.as_str()?.trim().parse().ok(),
        }
    }

    pub(crate) fn as_float(self) -> Option<f64> {
        self.value.as_float()?.as_str().parse().ok().filter(|float: &f64| float.is_finite())
    }

    pub(crate) fn count<T: TryFrom<u64>>(self, range: RangeInclusive<u64>) -> Checked<T> {
        let given = self.as_integer().and_then(|number| u64::try_from(number).ok());
        let within = given.filter(|number| range.contains(number));
        within.and_then(|number| number.try_into().ok()).ok_or_else(|| {
            let (least, most) = range.into_inner();
            self.invalid(format_args!("must be a whole number from {least} to {most}"))
        })
    }

    pub(crate) fn is_word(self, word: &str) -> bool {
        self.value.as_str().is_some_and(|given| spelling(given.trim()) == word)
    }

    /// `None` if the value is `word`.
    pub(crate) fn unless<T>(
        self,
        word: &str,
        read: impl FnOnce(Self) -> Checked<T>,
    ) -> Checked<Option<T>> {
        (!self.is_word(word)).then(|| read(self)).transpose()
    }

    pub(crate) fn choice<T: Copy>(self, all: &[T], name: fn(T) -> &'static str) -> Checked<T> {
        all.iter().copied().find(|&choice| self.is_word(name(choice))).ok_or_else(|| {
            let names: Vec<_> = all.iter().map(|&choice| text::string(name(choice))).collect();
            self.invalid(format_args!("must be one of {}", names.join(", ")))
        })
    }
}
