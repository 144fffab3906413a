//! Searches and cuts a long list into pages.

use crate::form::Form;
use crate::show::words::count;

const PAGE_ROWS: usize = 50;

pub(crate) struct Pager {
    pub(crate) summary: String,
    pub(crate) previous: Option<String>,
    pub(crate) next: Option<String>,
}

impl Pager {
    /// How many of the first rows can be on or before the page that the query asks for.
    pub(crate) fn reach(query: &Form) -> usize {
        query.get("page").parse().unwrap_or(1_usize).max(1).saturating_mul(PAGE_ROWS)
    }

    /// Keeps the rows of the page that the query asks for, or of the last if that is past the end.
    pub(crate) fn cut<T>(rows: &mut Vec<T>, query: &Form) -> Self {
        let (total, last) = (rows.len(), rows.len().div_ceil(PAGE_ROWS).max(1));
        let page = query.get("page").parse().unwrap_or(1).clamp(1, last);
        let first = (page - 1) * PAGE_ROWS;
        rows.truncate(first + PAGE_ROWS);
        rows.drain(..first);
        let link = |page: usize| {
            query
                .clone()
                .with("done", "")
                .with(crate::outcomes::FIELD, "")
                .with("page", page)
                .query()
        };
        let [from, to, total] = [first + 1, first + rows.len(), total].map(|it| count(it as u64));
        Self {
            summary: format!("{from}–{to} of {total}"),
            previous: (page > 1).then(|| link(page - 1)),
            next: (page < last).then(|| link(page + 1)),
        }
    }
}

/// What was typed into a list's search box. It ignores case.
pub(crate) struct Search(String);

impl Search {
    pub(crate) fn of(query: &Form) -> Self {
        Self(query.get("q").trim().to_lowercase())
    }

    pub(crate) fn finds<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        self.0.is_empty() || texts.into_iter().any(|text| text.to_lowercase().contains(&self.0))
    }
}
