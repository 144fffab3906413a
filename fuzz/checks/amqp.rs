//! What the AMQP codec accepts, it writes back alike, and can store, read and dead-letter.

use bytes::BytesMut;
use fanq_amqp::wire::{ContentHeader, Frame, Method};
use fanq_message::{Death, Draft, Envelope, Field, Head, Payload, Properties};

pub(crate) fn check(input: &[u8]) {
    let mut rest = input;
    while let Ok(Some(frame)) = Frame::parse(rest, 4096) {
        check_payload(frame.payload);
        rest = &rest[frame.size()..];
    }
    // Few mutations keep a frame's size right, so the input is also tried without one.
    check_payload(input);
}

fn check_payload(payload: &[u8]) {
    if let Ok(method) = Method::parse(payload) {
        let mut again = Vec::new();
        method.write(&mut again, 1);
        let frame = Frame::parse(&again, u32::MAX).unwrap().unwrap();
        assert_eq!(Method::parse(frame.payload), Ok(method));
    }
    if let Ok(header) = ContentHeader::parse(payload) {
        check_properties(header.properties);
    }
    _ = Head::verified(payload);
    if let Ok(stored) = Payload::trusted(payload) {
        walk(Field::Table(stored.head().headers()));
    }
}

fn check_properties(encoded: &[u8]) {
    let Ok(properties) = Properties::parse(encoded) else { return };
    let again = properties.to_vec();
    assert_eq!(Properties::parse(&again).unwrap().to_vec(), again);
    walk(Field::Table(properties.headers()));
    let draft = Draft::new(&mut BytesMut::new(), Envelope::default(), &properties, encoded, b"hi");
    let Ok(Draft { mut payload, .. }) = draft else { return };
    assert_eq!(payload.head().properties, encoded);
    let death = Death {
        queue: "q",
        reason: "expired",
        seconds_since_1970: 1,
        exchange: "x",
        routing_key: None,
    };
    // The second death reads the history that the first one wrote.
    for _ in 0..2 {
        payload.head().directives();
        payload.head().routing_keys().for_each(drop);
        payload = death.copy_of(&payload).payload;
        let stored = Payload::verified(payload.as_bytes()).unwrap();
        assert_eq!(stored.body(), b"hi");
        assert!(stored.head().would_circle("q"));
        Properties::parse(stored.head().properties).unwrap();
    }
}

fn walk(field: Field<'_>) {
    match field {
        Field::Table(table) => table.entries().for_each(|(_, field)| walk(field)),
        Field::Array(array) => array.items().for_each(walk),
        scalar => _ = scalar.value().map(|value| value.text().is_some()),
    }
}
