//! The filter language of fanq: parsing, evaluation and an index.
//!
//! `docs/filters.md` describes the language.
//!
//! ```
//! use fanq_filter::{Filter, Syntax, Value};
//!
//! let filter = Filter::parse(r#":region = "eu" AND :amount > 100"#, Syntax::default())?;
//! assert!(filter.matches(&[("region", Value::Text(b"eu")), ("amount", Value::Integer(250))]));
//! assert!(!filter.matches(&[("region", Value::Text(b"eu"))]));
//! # Ok::<(), fanq_filter::ParseError>(())
//! ```

mod attributes;
mod error;
mod explain;
mod expr;
mod facts;
mod filter;
mod index;
mod key;
mod number;
mod parse;
mod value;
mod warnings;

pub use attributes::Attributes;
pub use error::ParseError;
pub use explain::{Clause, Explanation};
pub use filter::Filter;
pub use index::FilterIndex;
pub use key::Property;
pub use parse::Syntax;
pub use value::Value;
pub use warnings::{Warning, WarningKind};
