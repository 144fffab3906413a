//! One entry of a file, read by type and range. A refusal names its key and says what to write.

use std::collections::HashSet;
use std::fmt::Display;

use fanq_model::bounds::Bounds;
use serde_json::Value as Json;
use toml::de::{DeTable, DeValue};

use crate::mistake::{Checked, Flaw};
use crate::text;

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
    fanq_model::closest(typed, names).map(|meant| format!("did you mean {meant:?}?"))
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

    /// The name of the queue or the group whose table this is.
    pub(crate) fn name(self) -> Checked<String> {
        let checked = Bounds::NAME_CHARS.check_chars(self.key);
        checked.map(|()| self.key.into()).map_err(|why| self.flaw(format!("a name {why}")))
    }

    pub(crate) fn json(self) -> Checked<Json> {
        let json = match self.value {
            DeValue::String(text) => Some(text.as_ref().into()),
            DeValue::Boolean(flag) => Some((*flag).into()),
            DeValue::Integer(number) => {
                i64::from_str_radix(number.as_str(), number.radix()).ok().map(Json::from)
            }
            DeValue::Float(number) => {
                number.as_str().parse().ok().and_then(serde_json::Number::from_f64).map(Json::from)
            }
            DeValue::Datetime(_) => None,
            DeValue::Array(_) => {
                Some(self.items().into_iter().flatten().map(Self::json).collect::<Checked<_>>()?)
            }
            DeValue::Table(table) => Some(
                entries(table)
                    .into_iter()
                    .map(|it| Ok((it.key, it.json()?)))
                    .collect::<Checked<_>>()?,
            ),
        };
        json.ok_or_else(|| {
            self.invalid("must be text or a number that fits in 64 bits; put it in quotes")
        })
    }
}
