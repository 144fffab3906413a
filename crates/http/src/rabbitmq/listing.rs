//! Sorting, paging and choosing the columns of a list.

use std::cmp::Ordering;

use axum::http::StatusCode;
use fanq_model::NamePattern;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value as Json, json};

use super::answer::{Answer, Failure, json_answer};
use super::request::Request;

const MAX_PAGE_SIZE: i64 = 500;

/// Its text is made once, by the node that has it, and is parsed again only for a sort or for columns.
#[derive(Deserialize, Serialize)]
pub(super) struct Item {
    vhost: String,
    name: String,
    json: Box<RawValue>,
}

impl Item {
    pub(super) fn new(vhost: &str, name: &str, shown: &impl Serialize) -> Self {
        Self {
            vhost: vhost.into(),
            name: name.into(),
            json: to_raw_value(shown).expect("its keys are text"),
        }
    }

    pub(super) fn of(shown: &Json) -> Self {
        let [vhost, name] = ["vhost", "name"].map(|key| shown[key].as_str().unwrap_or_default());
        Self::new(vhost, name, shown)
    }

    fn parsed(&self) -> Json {
        serde_json::from_str(self.json.get()).unwrap_or_default()
    }

    fn with_columns(self, columns: Option<&str>) -> Box<RawValue> {
        let Some(columns) = columns else { return self.json };
        let (whole, mut kept) = (self.parsed(), Json::from(Map::new()));
        for (path, value) in columns.split(',').filter_map(|path| Some((path, at(&whole, path)?))) {
            *path.split('.').fold(&mut kept, |object, key| &mut object[key]) = value.clone();
        }
        to_raw_value(&kept).expect("its keys are text")
    }
}

fn at<'a>(json: &'a Json, path: &str) -> Option<&'a Json> {
    path.split('.').try_fold(json, |object, key| object.get(key))
}

fn compare(one: &Json, other: &Json) -> Ordering {
    let number =
        |it: &Json| it.as_f64().or(it.as_bool().map(f64::from)).unwrap_or(f64::NEG_INFINITY);
    number(one).total_cmp(&number(other)).then_with(|| one.as_str().cmp(&other.as_str()))
}

impl Request<'_> {
    /// 404 if there is none.
    pub(super) fn one(self, item: Option<Item>) -> Answer {
        let item = item.ok_or_else(Failure::not_found)?;
        Ok(json_answer(&item.with_columns(self.parameter("columns").as_deref())))
    }

    pub(super) fn list(self, items: Vec<Item>) -> Answer {
        // Thousands of items take a while, which must not hold up other requests.
        tokio::task::block_in_place(|| self.arrange(items))
    }

    fn arrange(self, mut items: Vec<Item>) -> Answer {
        items.sort_by(|one, other| (&one.vhost, &one.name).cmp(&(&other.vhost, &other.name)));
        if let Some(path) = self.parameter("sort").filter(|path| !path.is_empty()) {
            let keyed = items
                .into_iter()
                .map(|it| (at(&it.parsed(), &path).cloned().unwrap_or_default(), it));
            let mut keyed = Vec::from_iter(keyed);
            keyed.sort_by(|one, other| compare(&one.0, &other.0));
            items = keyed.into_iter().map(|(_, it)| it).collect();
        }
        if self.is_on("sort_reverse") {
            items.reverse();
        }
        let columns = self.parameter("columns").filter(|it| !it.is_empty());
        let shown = |items: Vec<Item>| {
            Vec::from_iter(items.into_iter().map(|it| it.with_columns(columns.as_deref())))
        };
        let Some((page, size)) = self.page()? else { return Ok(json_answer(&shown(items))) };

        let (total, name) = (items.len(), self.parameter("name").unwrap_or_default());
        let source = if self.is_on("use_regex") { name } else { NamePattern::escape(&name) };
        let pattern = NamePattern::new(&format!("(?i){source}")).or(Err(invalid_page()))?;
        items.retain(|it| pattern.is_found_in(&it.name));
        let (filtered, first) = (items.len(), (page - 1).saturating_mul(size));
        if first >= filtered && page > 1 {
            let reason =
                format!("Page out of range, page: {page} page size: {size}, len: {filtered}");
            return Err(Failure::new(StatusCode::BAD_REQUEST, "page_out_of_range", reason));
        }
        let items = shown(items.into_iter().skip(first).take(size).collect());
        Ok(json_answer(&json!({
            "filtered_count": filtered,
            "item_count": items.len(),
            "items": items,
            "page": page,
            "page_count": filtered.div_ceil(size),
            "page_size": size,
            "total_count": total,
        })))
    }

    /// Its number and its size.
    fn page(self) -> Answer<Option<(usize, usize)>> {
        let number = |name| {
            self.parameter(name).map(|it| it.parse::<i64>().or(Err(invalid_page()))).transpose()
        };
        let Some(page) = number("page")? else { return Ok(None) };
        match number("page_size")? {
            size @ (None | Some(1..=MAX_PAGE_SIZE)) if page >= 1 => {
                Ok(Some((page as usize, size.unwrap_or(100) as usize)))
            }
            size => {
                let size = size.map_or("undefined".into(), |it| it.to_string());
                let reason =
                    format!("Invalid pagination parameters: page number {page}, page size {size}");
                Err(Failure::new(StatusCode::BAD_REQUEST, "invalid_pagination_parameters", reason))
            }
        }
    }
}

fn invalid_page() -> Failure {
    Failure::bad_request("Pagination parameters are invalid")
}
