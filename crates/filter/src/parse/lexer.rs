//! Cuts a filter into tokens.
//!
//! Words and symbols that the language lacks are still tokens, since only the parser knows what
//! the writer meant in that position.

use std::ops::Range;

use crate::Property;
use crate::error::{Mistake, shorten};
use crate::expr::Order;
use crate::key::Key;
use crate::number::Number;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Key(Key),
    Text(String),
    Number(Number),
    And,
    Or,
    Not,
    In,
    Equal,
    NotEqual,
    Order(Order),
    Open,
    Close,
    Comma,
    /// A function's name, or a mistake.
    Word,
    /// Always a mistake.
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written, with any colon and quotes.
    pub(super) text: &'a str,
    pub(super) start: usize,
}

impl Token<'_> {
    pub(super) fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub(super) fn mistake(&self, cause: impl AsRef<str>, remedy: impl AsRef<str>) -> Mistake {
        Mistake::new(self.span(), cause, remedy)
    }
}

/// The first token at or after the byte `from`.
pub(super) fn token_at(source: &str, from: usize) -> Result<Token<'_>, Mistake> {
    let rest = source[from..].trim_ascii_start();
    let start = source.len() - rest.len();
    let Some(first) = rest.chars().next() else {
        // What is missing belongs after the last token, not after a trailing newline.
        return Ok(Token { kind: Kind::End, text: "", start: from });
    };
    let (kind, len) = match first {
        '(' => (Kind::Open, 1),
        ')' => (Kind::Close, 1),
        ',' => (Kind::Comma, 1),
        ':' => key(rest, start)?,
        '"' | '\'' => quoted(rest, start).map(|(text, len)| (Kind::Text(text), len))?,
        _ if is_operator_char(first) => operator(leading(rest, is_operator_char)),
        _ if is_word_char(first) => word(leading(rest, is_word_char)),
        _ => (Kind::Symbol, first.len_utf8()),
    };
    Ok(Token { kind, text: &rest[..len], start })
}

fn leading(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn is_operator_char(c: char) -> bool {
    "=!<>&|~".contains(c)
}

/// Wider than any valid word, so that a path or a date without quotes is reported whole.
fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || "_-+./@*%$#".contains(c)
}

pub(super) fn is_plain_key(key: &str) -> bool {
    key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn operator(text: &str) -> (Kind, usize) {
    let kind = match text {
        "=" => Kind::Equal,
        "!=" => Kind::NotEqual,
        "<" => Kind::Order(Order::Less),
        "<=" => Kind::Order(Order::LessOrEqual),
        ">" => Kind::Order(Order::Greater),
        ">=" => Kind::Order(Order::GreaterOrEqual),
        _ => Kind::Symbol,
    };
    (kind, text.len())
}

fn keyword(text: &str) -> Option<Kind> {
    [("AND", Kind::And), ("OR", Kind::Or), ("NOT", Kind::Not), ("IN", Kind::In)]
        .into_iter()
        .find_map(|(name, kind)| name.eq_ignore_ascii_case(text).then_some(kind))
}

fn word(text: &str) -> (Kind, usize) {
    if let Some(property) = Property::named(text) {
        return (Kind::Key(Key::Property(property)), text.len());
    }
    // Spaces are optional, so a keyword may run into a property: `NOT@type`.
    if let Some(sign) = text.find('@').filter(|&at| Property::named(&text[at..]).is_some())
        && let before @ (Kind::And | Kind::Or | Kind::Not | Kind::Number(_), _) =
            word(&text[..sign])
    {
        return before;
    }
    // Likewise a number may run into a keyword: `:a=1AND:b`.
    let stem = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &text[stem.len()..];
    if let Some(number) = Number::parse(stem.as_bytes())
        && (suffix.is_empty() || matches!(keyword(suffix), Some(Kind::And | Kind::Or)))
    {
        return (Kind::Number(number), stem.len());
    }
    (keyword(text).unwrap_or(Kind::Word), text.len())
}

/// `rest` begins with the colon.
fn key(rest: &str, start: usize) -> Result<(Kind, usize), Mistake> {
    let rest = &rest[1..];
    let attribute = |name: &str| Kind::Key(Key::Attribute(name.as_bytes().into()));
    if rest.starts_with(['"', '\'']) {
        return quoted(rest, start + 1).map(|(key, len)| (attribute(&key), 1 + len));
    }
    let key = leading(rest, |c| is_word_char(c) || c == ':');
    let span = start..start + 1 + key.len();
    if key.is_empty() {
        let remedy = r#"write it straight after the colon: :region or :"content.type""#;
        return Err(Mistake::new(span, "missing key", remedy));
    }
    if Property::named(key).is_some() {
        let remedy = format!(r#"write {key}, or :"{key}" for an attribute of that name"#);
        return Err(Mistake::new(span, "colon before a property", remedy));
    }
    if !is_plain_key(key) {
        let remedy = format!(r#"put this key in quotes: :"{}""#, shorten(key));
        return Err(Mistake::new(span, "key that is not a plain name", remedy));
    }
    Ok((attribute(key), span.len()))
}

/// `rest` begins with the opening quote. Gives the content and the length with both quotes.
fn quoted(rest: &str, start: usize) -> Result<(String, usize), Mistake> {
    let quote = char::from(rest.as_bytes()[0]);
    let mut content = String::new();
    let mut chars = rest.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some((_, escaped @ ('\\' | '"' | '\''))) => content.push(escaped),
                Some((_, other)) => {
                    return Err(Mistake::new(
                        start + at..start + at + 1 + other.len_utf8(),
                        format!(r"unknown escape \{other}"),
                        r#"write \\ for a backslash; the only other escapes are \" and \'"#,
                    ));
                }
                None => break,
            },
            _ if c == quote => return Ok((content, at + 1)),
            _ => content.push(c),
        }
    }
    let remedy = if content.contains(['”', '’']) {
        format!("close it with a straight {quote}, not a curly one")
    } else {
        format!("close it with {quote}")
    };
    Err(Mistake::new(start..start + rest.len(), "unclosed string", remedy))
}
