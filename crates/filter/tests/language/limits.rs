//! No input can exhaust the stack, panic, or put control characters in a log.

use std::thread;

use fanq_filter::{Filter, FilterIndex, Syntax};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{filter, refusal, text};

#[test]
fn length_is_counted_in_characters_and_checked_first() {
    let of_length = |chars: usize| format!(":a = '{}'", "é".repeat(chars - 7));
    assert!(Filter::parse(&of_length(256), Syntax::default()).is_ok());
    assert!(Filter::parse(&of_length(4096), Syntax::WIDEST).is_ok());
    for source in [of_length(257), "?".repeat(257), " ".repeat(1 << 20)] {
        let line = refusal(&source, Syntax::default()).to_string();
        assert!(line.contains("column 257") && line.contains("--max-filter-chars"), "{line}");
    }
}

#[test]
fn the_deepest_filters_fit_in_half_a_default_stack() {
    let nest = |open: &str, n| format!("{}:a{}", open.repeat(n), ")".repeat(n));
    let check = move || {
        assert!(Filter::parse(&nest("(", 127), Syntax::default()).is_ok());
        let mut index = FilterIndex::default();
        index.insert(1, filter(&nest("(:b=1 OR :a=1 AND ", 128)));
        index.insert(2, filter(&format!("{}:a", "NOT ".repeat(128))));
        index.insert(3, filter(&format!("{}:a", "(:b) OR ".repeat(500))));
        let mut found = Vec::new();
        index.matching(&[("a", text("1"))], &mut found);
        assert_eq!(found, [1, 2, 3]);

        let unlimited = Syntax { max_chars: usize::MAX, oci_only: false };
        for source in [nest("(", 129), nest("(", 100_000), "NOT ".repeat(100_000)] {
            assert!(refusal(&source, unlimited).to_string().contains("128 levels"));
        }
    };
    thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

/// Mostly pieces of the language, since random characters rarely get past the first token.
fn near_filter() -> impl Strategy<Value = String> {
    let pieces = concat!(
        ":a|:a |:|:a = |:a IN (|(|)|,| AND | or |NOT |=|!=|>|<|\"|'|'x'|\\|1|-|.|e|9999999999|",
        "hasPrefix(|contains(:a,| |\n|\r|\r\n|\t|\u{1b}|\u{9b}|\u{202e}|\u{301}|東|“|\u{feff}"
    );
    let piece = prop_oneof![
        9 => select(pieces.split('|').collect::<Vec<_>>()).prop_map(String::from),
        1 => (any::<char>(), 1..60usize).prop_map(|(c, n)| c.to_string().repeat(n)),
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(4000))]

    #[test]
    fn any_input_is_parsed_or_refused_in_printable_words(
        source in prop_oneof![9 => near_filter(), 1 => any::<String>()],
        oci_only: bool,
    ) {
        if let Err(error) = Filter::parse(&source, Syntax { max_chars: 150, oci_only }) {
            let harmful = |c: char| c.is_control() || c == '\u{202e}';
            let (line, rendered) = (error.to_string(), error.render());
            prop_assert!(source.get(error.span()).is_some());
            prop_assert!(!line.contains(harmful) && line.chars().count() < 250, "{line:?}");
            prop_assert!(!rendered.replace('\n', "").contains(harmful), "{rendered:?}");
        }
    }
}
