//! Properties are read and indexed like attributes, and never taken for them.

use std::cell::Cell;

use fanq_filter::{Attributes, FilterIndex, Property, Value};

use crate::{filter, text};

#[derive(Default)]
struct Message {
    attributes: Vec<(&'static str, Value<'static>)>,
    properties: Vec<(Property, Value<'static>)>,
    property_reads: Cell<usize>,
}

impl Attributes for Message {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        self.attributes.get(key)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        self.attributes.for_each(visit);
    }

    fn property(&self, property: Property) -> Option<Value<'_>> {
        self.property_reads.update(|reads| reads + 1);
        self.properties.iter().find(|(it, _)| *it == property).map(|&(_, value)| value)
    }
}

fn order() -> Message {
    Message {
        attributes: vec![("@type", text("header")), ("@channel", text("c")), ("n", text("1"))],
        properties: vec![
            (Property::Type, text("order")),
            (Property::RoutingKey, text("eu.paid")),
            (Property::MessageId, text("17")),
            (Property::Priority, Value::Integer(5)),
        ],
        ..Message::default()
    }
}

fn matching(sources: impl IntoIterator<Item = impl AsRef<str>>, message: &Message) -> Vec<usize> {
    let (mut index, mut found) = (FilterIndex::default(), Vec::new());
    sources.into_iter().enumerate().for_each(|(at, it)| index.insert(at, filter(it.as_ref())));
    index.matching(message, &mut found);
    found
}

#[test]
fn every_case_has_its_result_alone_and_in_an_index() {
    let cases = [
        ("@type = 'order'", true),
        ("@type = 'header'", false),
        (":'@type' = 'header'", true),
        (":'@type' = 'order'", false),
        (":type", false),
        ("@type = 'order' AND :'@type' = 'header'", true),
        ("@type = 'order' AND :n = 1", true),
        (":n = 1 AND @message-id = 17", true),
        (":n = 1 AND @message-id = '18'", false),
        ("hasPrefix(@routing-key, 'eu.') AND contains(@routing-key, 'ai')", true),
        ("@priority > 4 AND @priority <= 5 AND :n < 2", true),
        ("@priority IN (1, 9)", false),
        ("@channel", false),
        ("@channel != 'c'", true),
        ("@correlation-id = '' OR @content-type < 1", false),
        ("NOT@channel AND@priority=5AND@type", true),
    ];
    for (source, expected) in cases {
        assert_eq!(filter(source).matches(&order()), expected, "{source}");
        assert_eq!(filter(source).explain(&order()).matches, expected, "{source}");
        assert_eq!(filter(source).warnings(), [], "{source}");
    }
    let expected = Vec::from_iter((0..cases.len()).filter(|&at| cases[at].1));
    assert_eq!(matching(cases.map(|(source, _)| source), &order()), expected);
}

#[test]
fn a_message_is_asked_only_for_the_properties_of_filters_that_may_match() {
    let message = order();
    assert_eq!(matching((0..1000).map(|n| format!(":n = {n}")), &message), [1]);
    assert_eq!(message.property_reads.get(), 0);
    assert_eq!(matching((0..1000).map(|n| format!("@message-id = '{n}'")), &message), [17]);
    assert_eq!(message.property_reads.get(), 2);
}

#[test]
fn an_explanation_points_out_a_property_that_was_taken_for_an_attribute_and_the_reverse() {
    let clauses = filter(":message_id OR @channel").explain(&order()).clauses;
    assert_eq!(clauses[1].to_string(), "@channel is false: @channel is missing");
    assert!(clauses[0].hint.as_ref().unwrap().contains("the property @message-id"));
    assert!(clauses[1].hint.as_ref().unwrap().contains(r#"the attribute :"@channel""#));
}
