//! A filter is refused in printable words, or means the same however it is evaluated.

use fanq_filter::{Filter, FilterIndex, Syntax, Value};

/// The input is a filter, and after a NUL the value of the attribute `a`.
pub(crate) fn check(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let source = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let value = Value::Text(parts.next().unwrap_or_default());
    let attributes = [("a", value), ("b", Value::Integer(i64::MIN)), ("c", Value::Float(0.1))];
    let narrow = Filter::parse(&source, Syntax { oci_only: true, ..Syntax::default() });
    let wide = Filter::parse(&source, Syntax::WIDEST);
    for error in [&narrow, &wide].into_iter().filter_map(|parsed| parsed.as_ref().err()) {
        assert!(source.get(error.span()).is_some());
        assert!(!error.to_string().contains(char::is_control));
        assert!(!error.render().contains(|it: char| it.is_control() && it != '\n'));
    }
    let Ok(filter) = wide else { return assert!(narrow.is_err()) };
    let matches = filter.matches(&attributes);
    assert!(narrow.ok().is_none_or(|narrow| narrow.matches(&attributes) == matches));
    assert_eq!(filter.explain(&attributes).matches, matches);
    filter.warnings();
    let (mut index, mut found) = (FilterIndex::default(), Vec::new());
    index.insert(1, filter);
    index.matching(&attributes, &mut found);
    assert_eq!(found.len(), usize::from(matches));
}
