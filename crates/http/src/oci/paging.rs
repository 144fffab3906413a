//! Sorts listings and cuts them into pages.
//!
//! Invariant: a token holds the key of the last item sent, not an offset, so an item that exists
//! throughout is listed exactly once, whatever is created or deleted between pages.

use std::cmp::Ordering;

use data_encoding::BASE64URL_NOPAD;
use fanq_model::bounds::Bounds;
use fanq_model::{CellId, Timestamp};
use fanq_service::Listing;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::input::Query;
use crate::server::error::{ApiError, Code, Handled};
use crate::server::reply::Reply;

pub(crate) const DEFAULT_PAGE_ITEMS: u32 = 100;

/// What a listing is ordered by. A token starts with this, so it fits no other order; and since
/// these are letters, it never starts with the `-` of a command-line option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Order {
    OldestFirst = b'o',
    NewestFirst = b'n',
    NameAscending = b'a',
    NameDescending = b'd',
    /// The names alone, as the engine sorted them.
    Channels = b'c',
}

impl Order {
    pub(crate) fn asked(query: Query<'_>) -> Result<Self, ApiError> {
        let by_name = query.word("sortBy", &[("timeCreated", false), ("displayName", true)])?;
        let ascending = query.word("sortOrder", &[("ASC", true), ("DESC", false)])?;
        Ok(match (by_name, ascending) {
            (Some(true), Some(false)) => Self::NameDescending,
            (Some(true), _) => Self::NameAscending,
            (_, Some(true)) => Self::OldestFirst,
            _ => Self::NewestFirst,
        })
    }

    fn compare(self, a: Key<'_>, b: Key<'_>) -> Ordering {
        match self {
            Self::OldestFirst => a.birth.cmp(&b.birth),
            Self::NewestFirst => b.birth.cmp(&a.birth),
            Self::NameAscending | Self::Channels => a.cmp(&b),
            Self::NameDescending => b.cmp(&a),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key<'a> {
    name: &'a str,
    /// The time, the number that orders a cell's creations within a millisecond, and the cell.
    birth: [u64; 3],
}

impl<'a> Key<'a> {
    pub(crate) fn new(name: &'a str, created: Timestamp, number: u64, cell: CellId) -> Self {
        Self { name, birth: [created.0, number, cell.0] }
    }

    pub(crate) fn name(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Listed {
    name: String,
    birth: [u64; 3],
    shown: Value,
}

impl Listed {
    fn key(&self) -> Key<'_> {
        Key { name: &self.name, birth: self.birth }
    }
}

pub(crate) struct Paging {
    order: Order,
    limit: usize,
    after: Option<(String, [u64; 3])>,
}

impl Paging {
    pub(crate) fn asked(query: Query<'_>, order: Order) -> Result<Self, ApiError> {
        let limit = query.integer("limit", Bounds::PAGE_ITEMS)?.unwrap_or(DEFAULT_PAGE_ITEMS);
        let token = query.text("page").filter(|token| !token.is_empty());
        let after = token.map(|token| {
            read_token(&token, order).ok_or_else(|| {
                Code::InvalidParameter.because(
                    "page must be the opc-next-page header of an earlier answer \
                     to the same listing, with the same sortBy and sortOrder",
                )
            })
        });
        Ok(Self { order, limit: limit as usize, after: after.transpose()? })
    }

    pub(crate) fn after_name(&self) -> Option<&str> {
        self.after.as_ref().map(|(name, _)| name.as_str())
    }

    /// How many items tell whether there is a next page.
    pub(crate) fn items_needed(&self) -> usize {
        self.limit + 1
    }

    pub(crate) fn reply<T>(
        &self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> Key<'_>,
        show: impl Fn(&T) -> Value,
    ) -> Reply {
        let next = self.cut(&mut items, key);
        let mut body = json!({});
        body["items"] = items.iter().map(show).collect();
        match next {
            Some(token) => Reply::json(&body).with_header("opc-next-page", token),
            None => Reply::json(&body),
        }
    }

    /// Those of `items` that can be on this page once every node has given its own, and one more.
    pub(crate) fn share<T>(
        &self,
        Listing { mut items, missing }: Listing<T>,
        key: impl Fn(&T) -> Key<'_>,
        show: impl Fn(&T) -> Value,
    ) -> Listing<Listed> {
        let wider = Self { limit: self.items_needed(), after: self.after.clone(), ..*self };
        wider.cut(&mut items, &key);
        let list = |item: &T| {
            let Key { name, birth } = key(item);
            Listed { name: name.into(), birth, shown: show(item) }
        };
        Listing { items: items.iter().map(list).collect(), missing }
    }

    /// OCI's listings have no place to say that a cell is missing.
    pub(crate) fn merge(&self, shares: Listing<Listed>) -> Handled {
        Ok(self.reply(shares.whole()?, Listed::key, |item| item.shown.clone()))
    }

    /// Leaves this page in `items`, and gives the token of the next if there is one.
    fn cut<T>(&self, items: &mut Vec<T>, key: impl Fn(&T) -> Key<'_>) -> Option<String> {
        if let Some((name, birth)) = &self.after {
            let after = Key { name, birth: *birth };
            items.retain(|item| self.order.compare(key(item), after).is_gt());
        }
        let in_order = |a: &T, b: &T| self.order.compare(key(a), key(b));
        let more = items.len() > self.limit;
        if more {
            items.select_nth_unstable_by(self.limit, in_order);
            items.truncate(self.limit);
        }
        items.sort_unstable_by(in_order);
        items.last().filter(|_| more).map(|last| write_token(key(last), self.order))
    }
}

fn write_token(key: Key<'_>, order: Order) -> String {
    let mut bytes = vec![order as u8];
    bytes.extend(key.birth.into_iter().flat_map(u64::to_be_bytes));
    if !matches!(order, Order::OldestFirst | Order::NewestFirst) {
        bytes.extend(key.name.bytes());
    }
    BASE64URL_NOPAD.encode(&bytes)
}

fn read_token(token: &str, order: Order) -> Option<(String, [u64; 3])> {
    let bytes = BASE64URL_NOPAD.decode(token.as_bytes()).ok()?;
    let mut rest = bytes.strip_prefix(&[order as u8])?;
    let mut birth = [0; 3];
    for part in &mut birth {
        let (taken, after) = rest.split_first_chunk()?;
        (*part, rest) = (u64::from_be_bytes(*taken), after);
    }
    Some((str::from_utf8(rest).ok()?.to_owned(), birth))
}

#[cfg(test)]
mod tests {
    use super::*;

    type Item = (u64, &'static str);

    fn key(item: &Item) -> Key<'_> {
        Key::new(item.1, Timestamp(item.0 / 3), item.0, CellId(7))
    }

    fn paging(query: &str) -> Result<Paging, ApiError> {
        Paging::asked(Query(query), Order::asked(Query(query))?)
    }

    #[test]
    fn deleting_what_was_listed_skips_nothing() {
        let cases = [
            ("", [6, 5, 4, 3, 2, 1]),
            ("sortOrder=ASC", [1, 2, 3, 4, 5, 6]),
            ("sortBy=displayName", [2, 5, 1, 3, 6, 4]),
            ("sortBy=displayName&sortOrder=DESC", [4, 6, 3, 1, 5, 2]),
        ];
        for (sorting, expected) in cases {
            let mut all = vec![(1, "b"), (2, "a"), (3, "b"), (4, "é"), (5, "a"), (6, "c")];
            let (mut listed, mut token, mut pages) = (Vec::new(), Some(String::new()), 0);
            while let Some(page) = token {
                let mut items = all.clone();
                token =
                    paging(&format!("limit=2&page={page}&{sorting}")).unwrap().cut(&mut items, key);
                all.retain(|item| Some(item) != items.last());
                listed.extend(items.iter().map(|item| item.0));
                pages += 1;
            }
            assert_eq!((listed, pages), (expected.to_vec(), 3), "{sorting}");
        }
    }

    #[test]
    fn a_token_fits_only_the_order_that_made_it() {
        let token = write_token(key(&(1, "a")), Order::NameAscending);
        assert!(paging(&format!("page={token}&sortBy=displayName")).is_ok());
        for query in [&format!("page={token}"), "page=bg", "page=!", "limit=0", "limit=1001"] {
            assert!(paging(query).is_err(), "{query}");
        }
    }
}
