//! Reads one statement. Keywords may be in any case.

use super::condition::{Condition, Pattern, Variable};
use super::{Location, Resource, Statement, Subject, Verb};

const MAX_BYTES: usize = 16 * 1024;
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at column {column} of the statement: expected {expected}, but found {found}")]
pub struct PolicyError {
    column: usize,
    expected: String,
    found: String,
}

type Parsed<T> = Result<T, PolicyError>;

struct Parser<'a> {
    source: &'a str,
    rest: &'a str,
}

impl Statement {
    pub fn parse(source: &str) -> Parsed<Self> {
        let mut parser = Parser { source, rest: source.trim_start() };
        if source.len() > MAX_BYTES {
            return Err(parser.expected(format!("a statement of at most {MAX_BYTES} bytes")));
        }
        parser.keyword("allow")?;
        let subject = parser.subject()?;
        parser.keyword("to")?;
        let verb = parser.one_of(Verb::ALL.map(|verb| (verb, verb.name())))?;
        // Statements copied from a tenancy often have this, and here it can only mean queues.
        let resource = match parser.eat("all-resources") {
            true => Resource::Queues,
            false => parser.one_of(Resource::ALL.map(|resource| (resource, resource.name())))?,
        };
        parser.keyword("in")?;
        let location = parser.location()?;
        let condition = parser.eat("where").then(|| parser.condition(0)).transpose()?;
        if !parser.rest.is_empty() {
            return Err(parser.expected(match condition {
                None => "`where` or the end",
                Some(_) => "the end (join conditions with `all {…, …}` or `any {…, …}`)",
            }));
        }
        Ok(Self { source: source.trim().into(), subject, verb, resource, location, condition })
    }
}

impl<'a> Parser<'a> {
    /// The next word or sign.
    fn peek(&self) -> &'a str {
        let ends_word = |letter: char| letter.is_whitespace() || ",{}=!'\"".contains(letter);
        let len = match self.rest.find(ends_word) {
            Some(0) if self.rest.starts_with("!=") => 2,
            Some(0) => 1,
            found => found.unwrap_or(self.rest.len()),
        };
        &self.rest[..len]
    }

    fn skip(&mut self, len: usize) {
        self.rest = self.rest[len..].trim_start();
    }

    fn expected(&self, what: impl Into<String>) -> PolicyError {
        let before = &self.source[..self.source.len() - self.rest.len()];
        let found = match self.peek() {
            "" => "the end".into(),
            word => format!("{:?}", word.chars().take(40).collect::<String>()),
        };
        PolicyError { column: before.chars().count() + 1, expected: what.into(), found }
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.peek().eq_ignore_ascii_case(word);
        if found {
            self.skip(word.len());
        }
        found
    }

    fn keyword(&mut self, word: &str) -> Parsed<()> {
        self.one_of([((), word)])
    }

    fn one_of<T: Copy, const N: usize>(&mut self, choices: [(T, &str); N]) -> Parsed<T> {
        let chosen = choices.iter().find(|(_, word)| self.eat(word));
        chosen
            .map(|&(value, _)| value)
            .ok_or_else(|| self.expected(choices.map(|(_, word)| format!("`{word}`")).join(" or ")))
    }

    /// What stands between two of `mark`, if the next sign is one.
    fn enclosed(&mut self, mark: char) -> Parsed<Option<&'a str>> {
        let Some(inside) = self.rest.strip_prefix(mark) else { return Ok(None) };
        let unclosed = || self.expected(format!("a closing {mark} for this one"));
        let (text, _) = inside.split_once(mark).ok_or_else(unclosed)?;
        self.skip(text.len() + 2);
        Ok(Some(text))
    }

    /// A word, or anything in single quotes.
    fn name(&mut self, what: &str) -> Parsed<&'a str> {
        if let Some(quoted) = self.enclosed('\'')? {
            return Ok(quoted);
        }
        let word = self.peek();
        let is_keyword = ["to", "where"].iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
        if is_keyword || word.is_empty() || word.starts_with([',', '{', '}', '=', '!', '"']) {
            return Err(self.expected(what));
        }
        self.skip(word.len());
        Ok(word)
    }

    fn subject(&mut self) -> Parsed<Subject> {
        if self.eat("any-user") || self.eat("any-group") {
            return Ok(Subject::AnyUser);
        }
        if self.eat("dynamic-group") {
            return self.groups().map(|_| Subject::DynamicGroup);
        }
        if self.eat("group") {
            return self.groups().map(Subject::Groups);
        }
        Err(self.expected("`group` or `dynamic-group` or `any-user` or `any-group`"))
    }

    fn groups(&mut self) -> Parsed<Vec<String>> {
        let mut groups = Vec::new();
        loop {
            self.eat("id");
            let mut name = self.name("the name of a group")?.to_lowercase();
            // OCI writes an identity domain before the name: 'Default'/'billing'.
            if self.eat("/") {
                name = format!("{name}/{}", self.name("the name of a group")?.to_lowercase());
            }
            groups.push(name.strip_prefix("default/").unwrap_or(&name).to_owned());
            if !self.eat(",") {
                return Ok(groups);
            }
            self.eat("group");
        }
    }

    fn location(&mut self) -> Parsed<Location> {
        if self.one_of([(true, "tenancy"), (false, "compartment")])? {
            return Ok(Location::Tenancy);
        }
        let kind = if self.eat("id") { Location::CompartmentId } else { Location::Compartment };
        Ok(kind(self.name("the name or id of a compartment")?.into()))
    }

    fn condition(&mut self, depth: usize) -> Parsed<Condition> {
        if depth == MAX_DEPTH {
            return Err(self.expected(format!("conditions nested at most {MAX_DEPTH} deep")));
        }
        let join = match () {
            () if self.eat("any") => Condition::Any,
            () if self.eat("all") => Condition::All,
            () => return self.comparison(),
        };
        self.keyword("{")?;
        let mut parts = vec![self.condition(depth + 1)?];
        while self.one_of([(true, ","), (false, "}")])? {
            parts.push(self.condition(depth + 1)?);
        }
        Ok(join(parts))
    }

    fn comparison(&mut self) -> Parsed<Condition> {
        let variable = self.one_of(Variable::ALL)?;
        let equal = self.one_of([(true, "="), (false, "!=")])?;
        // Either way the doubt goes against the caller: `=` grants one spelling, and `!=` keeps out all.
        let ignores_case = !(equal && variable.is_case_sensitive());
        let mut pattern =
            Pattern { text: String::new(), ignores_case, open_start: false, open_end: false };
        let before = self.rest;
        let text = match self.enclosed('\'')? {
            Some(text) => text,
            None => {
                let missing =
                    self.expected("a value in single quotes, or a pattern such as /billing*/");
                let text = self.enclosed('/')?.ok_or(missing)?;
                let rest =
                    text.strip_prefix('*').inspect(|_| pattern.open_start = true).unwrap_or(text);
                let core =
                    rest.strip_suffix('*').inspect(|_| pattern.open_end = true).unwrap_or(rest);
                if core.contains('*') {
                    self.rest = before;
                    return Err(self.expected("a pattern with * only at its ends"));
                }
                core
            }
        };
        pattern.text = if ignores_case { text.to_lowercase() } else { text.to_owned() };
        Ok(Condition::Compare { variable, equal, pattern })
    }
}
