//! A filter is refused in printable words, or means the same however it is evaluated.

use fanq_filter::{Attributes, Filter, FilterIndex, Property, Syntax, Value};

struct Message<'a>([(&'a str, Value<'a>); 3]);

impl Attributes for Message<'_> {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        self.0.get(key)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        self.0.for_each(visit);
    }

    fn property(&self, property: Property) -> Option<Value<'_>> {
        match property {
            Property::Type => self.get(b"a"),
            Property::Priority => Some(Value::Integer(5)),
            _ => None,
        }
    }
}

/// The input is a filter, and after a NUL the value of the attribute `a` and of `@type`.
pub(crate) fn check(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let source = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let value = Value::Text(parts.next().unwrap_or_default());
    let attributes =
        Message([("a", value), ("b", Value::Integer(i64::MIN)), ("c", Value::Float(0.1))]);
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
    // A lone filter is evaluated without being looked up.
    index.insert(1, filter.clone());
    index.insert(2, filter);
    index.matching(&attributes, &mut found);
    assert_eq!(found.len(), 2 * usize::from(matches));
}
