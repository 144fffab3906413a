//! Says where a filter is wrong, why, and what to write instead.
//!
//! Invariant: what an error repeats of the source is short and printable, so it is safe in a log
//! line, a protocol reply and a terminal.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// How many characters a diagnostic shows before, under and after its carets.
const EXCERPT_CHARS: usize = 40;

/// Why a filter was refused. It displays as one line with the cause, the place and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} at {}; {}", .0.mistake.cause, .0.place, .0.mistake.remedy)]
pub struct ParseError(Box<Located>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Located {
    mistake: Mistake,
    place: String,
    line: usize,
    excerpt: String,
    carets: Range<usize>,
}

impl ParseError {
    /// The bytes of the source that are at fault; empty at its end when something is missing there.
    pub fn span(&self) -> Range<usize> {
        self.0.mistake.span.clone()
    }

    /// Several lines of plain text, with carets under the place.
    pub fn render(&self) -> String {
        let Located { mistake, place, line, excerpt, carets } = &*self.0;
        let snippet = Snippet::source(excerpt)
            .line_start(*line)
            .annotation(AnnotationKind::Primary.span(carets.clone()).label(&mistake.remedy));
        let title = Level::ERROR.primary_title(format!("{} at {place}", mistake.cause));
        // The excerpt is already cut to size.
        Renderer::plain().term_width(1000).render(&[title.element(snippet)])
    }
}

/// An error as the parser finds it, before it is placed in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mistake {
    span: Range<usize>,
    cause: String,
    remedy: String,
}

impl Mistake {
    pub(crate) fn new(span: Range<usize>, cause: impl AsRef<str>, remedy: impl AsRef<str>) -> Self {
        Self { span, cause: printable(cause.as_ref()), remedy: printable(remedy.as_ref()) }
    }

    pub(crate) fn locate(self, source: &str) -> ParseError {
        let (before, rest) = source.split_at(self.span.start);
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit_once('\n').map_or(before, |(_, last_line)| last_line);
        let column = before.chars().count() + 1;
        let place = match line {
            1 => format!("column {column}"),
            _ => format!("line {line}, column {column}"),
        };

        let rest = rest.lines().next().unwrap_or_default();
        let (marked, after) = rest.split_at(self.span.len().min(rest.len()));
        let mut excerpt = match before.char_indices().nth_back(EXCERPT_CHARS) {
            Some((cut, _)) => format!("...{}", printable(&before[cut..])),
            None => printable(before),
        };
        let start = excerpt.len();
        excerpt += &printable(&shorten(marked));
        let carets = start..excerpt.len();
        excerpt += &printable(&shorten(after));
        ParseError(Box::new(Located { mistake: self, place, line, excerpt, carets }))
    }
}

/// The start of `text`, for quoting in a message.
pub(crate) fn shorten(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((cut, _)) => format!("{}...", &text[..cut]),
        None => text.to_owned(),
    }
}

/// Whether `c` has no shape of its own, or changes how the text around it is shown.
pub(crate) fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{206f}' | '\u{feff}')
}

fn printable(text: &str) -> String {
    let show = |c| match c {
        '\t' => ' ',
        _ if is_invisible(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(show).collect()
}
