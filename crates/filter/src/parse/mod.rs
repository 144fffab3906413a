//! Turns a filter's text into a tree, by recursive descent.
//!
//! ```text
//! any     = all ("OR" all)*
//! all     = unary ("AND" unary)*
//! unary   = "NOT" unary | "(" any ")" | function "(" key "," text ")" | key test?
//! test    = ("=" | "!=") literal | order number | "IN" "(" literal ("," literal)* ")"
//! literal = text | number
//! key     = ":" (name | text) | "@" name
//! ```

mod hints;
mod lexer;

use std::mem;

use self::lexer::{Kind, Token};
use crate::error::Mistake;
use crate::expr::{Expr, Function, Literals, Node, Test};
use crate::key::Key;
use crate::number::{MAX_DIGITS, MAX_EXPONENT, Number};

/// Levels of parentheses and `NOT`. Each takes two characters or more, so 256 cannot exceed it.
const MAX_DEPTH: usize = 128;

/// Which filters are accepted. It never changes what an accepted filter means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Syntax {
    pub max_chars: usize,
    /// Refuses what fanq adds to OCI's language.
    pub oci_only: bool,
}

impl Syntax {
    /// Accepts whatever any setting does, as reading stored filters back must.
    pub const WIDEST: Self = Self { max_chars: 4096, oci_only: false };

    /// The length is capped at what the language allows: OCI's, or the widest.
    pub fn new(max_chars: usize, oci_only: bool) -> Self {
        let longest = if oci_only { Self::default() } else { Self::WIDEST };
        Self { max_chars: max_chars.min(longest.max_chars), oci_only }
    }
}

impl Default for Syntax {
    fn default() -> Self {
        Self { max_chars: 256, oci_only: false }
    }
}

/// Gives `None` for a blank source.
pub(crate) fn parse(source: &str, syntax: Syntax) -> Result<Option<Expr>, Mistake> {
    if let Some((excess, _)) = source.char_indices().nth(syntax.max_chars) {
        let (chars, limit) = (source.chars().count(), syntax.max_chars);
        return Err(Mistake::new(
            excess..source.len(),
            format!("filter of {chars} characters passes the limit of {limit}"),
            format!("shorten it, or raise --max-filter-chars (up to {})", Syntax::WIDEST.max_chars),
        ));
    }
    let next = lexer::token_at(source, 0)?;
    if next.kind == Kind::End {
        return Ok(None);
    }
    let last = Token { kind: Kind::End, text: "", start: 0 };
    let mut parser = Parser { source, oci_only: syntax.oci_only, last, next, depth: 0 };
    let root = parser.any()?;
    match parser.next.kind {
        Kind::End => Ok(Some(root)),
        _ => Err(hints::expected_operator(&parser.last, &parser.next)),
    }
}

type Rule<'a> = fn(&mut Parser<'a>) -> Result<Expr, Mistake>;

struct Parser<'a> {
    source: &'a str,
    oci_only: bool,
    last: Token<'a>,
    next: Token<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Result<(), Mistake> {
        if self.oci_only
            && let Some(mistake) = hints::beyond_oci(&self.next)
        {
            return Err(mistake);
        }
        let following = lexer::token_at(self.source, self.next.span().end)?;
        self.last = mem::replace(&mut self.next, following);
        Ok(())
    }

    fn accept(&mut self, kind: &Kind) -> Result<bool, Mistake> {
        let found = self.next.kind == *kind;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    /// A clause that reaches from `start` to the last token taken.
    fn finish(&self, start: usize, node: Node) -> Expr {
        Expr { node, span: start..self.last.span().end }
    }

    fn any(&mut self) -> Result<Expr, Mistake> {
        self.chain(&Kind::Or, Self::all, Node::Or)
    }

    fn all(&mut self) -> Result<Expr, Mistake> {
        self.chain(&Kind::And, Self::unary, Node::And)
    }

    /// A chain is one flat node, so its length adds nothing to the tree's depth.
    fn chain(
        &mut self,
        operator: &Kind,
        operand: Rule<'a>,
        join: fn(Vec<Expr>) -> Node,
    ) -> Result<Expr, Mistake> {
        let first = operand(self)?;
        if self.next.kind != *operator {
            return Ok(first);
        }
        let start = first.span.start;
        let mut clauses = vec![first];
        while self.accept(operator)? {
            clauses.push(operand(self)?);
        }
        Ok(self.finish(start, join(clauses)))
    }

    fn unary(&mut self) -> Result<Expr, Mistake> {
        let start = self.next.start;
        let node = match &self.next.kind {
            Kind::Not => Node::Not(Box::new(self.nested(Self::unary)?)),
            Kind::Open => self.parenthesised()?,
            Kind::Key(key) => self.comparison(key.clone())?,
            Kind::Word => self.call()?,
            _ => return Err(hints::expected_condition(&self.last, &self.next)),
        };
        Ok(self.finish(start, node))
    }

    /// Takes the token that opens a level, then `rule` within it.
    fn nested(&mut self, rule: Rule<'a>) -> Result<Expr, Mistake> {
        if self.depth == MAX_DEPTH {
            let cause = format!("more than {MAX_DEPTH} levels of nesting");
            return Err(self.next.mistake(cause, "remove some parentheses or NOTs"));
        }
        self.advance()?;
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }

    fn parenthesised(&mut self) -> Result<Node, Mistake> {
        let open = self.next.start;
        let inner = self.nested(Self::any)?;
        self.close(open, hints::expected_operator)?;
        Ok(inner.node)
    }

    fn close(
        &mut self,
        open: usize,
        otherwise: impl Fn(&Token, &Token) -> Mistake,
    ) -> Result<(), Mistake> {
        match self.next.kind {
            Kind::Close => self.advance(),
            Kind::End => {
                Err(Mistake::new(open..open + 1, "unclosed parenthesis", "close it with )"))
            }
            _ => Err(otherwise(&self.last, &self.next)),
        }
    }

    fn comparison(&mut self, key: Key) -> Result<Node, Mistake> {
        let start = self.next.start;
        self.advance()?;
        let negated = self.next.kind == Kind::NotEqual;
        let test = match self.next.kind {
            Kind::Equal | Kind::NotEqual => {
                self.advance()?;
                let mut literals = Literals::default();
                self.literal(&mut literals)?;
                Test::OneOf(literals)
            }
            Kind::Order(order) => {
                self.advance()?;
                Test::Order(order, self.number(hints::expected_number)?)
            }
            Kind::In => Test::OneOf(self.list()?),
            _ => Test::Present,
        };
        let node = Node::Test { key, test };
        Ok(if negated { Node::Not(Box::new(self.finish(start, node))) } else { node })
    }

    fn list(&mut self) -> Result<Literals, Mistake> {
        self.advance()?;
        let open = self.next.start;
        if !self.accept(&Kind::Open)? {
            return Err(hints::malformed_list(&self.last, &self.next));
        }
        if self.next.kind == Kind::Close {
            let remedy = r#"give at least one value: IN ("a", "b")"#;
            return Err(Mistake::new(open..self.next.span().end, "empty list", remedy));
        }
        let mut literals = Literals::default();
        self.literal(&mut literals)?;
        while self.accept(&Kind::Comma)? {
            self.literal(&mut literals)?;
        }
        self.close(open, hints::malformed_list)?;
        Ok(literals)
    }

    fn literal(&mut self, literals: &mut Literals) -> Result<(), Mistake> {
        if let Kind::Text(text) = &self.next.kind {
            literals.texts.push(text.as_bytes().into());
            return self.advance();
        }
        literals.numbers.push(self.number(hints::expected_literal)?);
        Ok(())
    }

    fn number(&mut self, otherwise: fn(&Token, &Token) -> Mistake) -> Result<Number, Mistake> {
        let Kind::Number(number) = self.next.kind else {
            return Err(otherwise(&self.last, &self.next));
        };
        if !number.is_exact() {
            let remedy = format!(
                "keep to {MAX_DIGITS} significant digits and exponents within ±{MAX_EXPONENT}, \
                 or compare it as text in quotes"
            );
            return Err(self.next.mistake("number out of range", remedy));
        }
        self.advance()?;
        Ok(number)
    }

    fn call(&mut self) -> Result<Node, Mistake> {
        let name = &self.next;
        if !self.source[name.span().end..].trim_ascii_start().starts_with('(') {
            return Err(hints::expected_condition(&self.last, name));
        }
        let Some(function) = Function::ALL.into_iter().find(|f| f.name() == name.text) else {
            return Err(hints::unknown_function(name));
        };
        self.advance()?;
        let open = self.next.start;
        self.advance()?;

        let Kind::Key(key) = &self.next.kind else {
            return Err(hints::expected_key_argument(function, &self.next));
        };
        let key = key.clone();
        self.advance()?;
        if !self.accept(&Kind::Comma)? {
            return Err(hints::expected_two_arguments(function, &self.next));
        }
        let Kind::Text(part) = &self.next.kind else {
            return Err(hints::expected_text_argument(function, &self.next));
        };
        let test = Test::Call(function, part.as_bytes().into());
        self.advance()?;
        self.close(open, |_, found| hints::expected_two_arguments(function, found))?;
        Ok(Node::Test { key, test })
    }
}
