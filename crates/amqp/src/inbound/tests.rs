use fanq_message::{Array, Field, Properties, Property, TableWriter};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::wire::write_content;

const NO_PROPERTIES: &[u8] = &[0, 0];

fn inbound() -> Inbound {
    Inbound::new(
        Terms::example(),
        Options { max_message_bytes: 10_000, max_filter_chars: 256, oci_limits: false },
    )
}

fn method(channel: u16, method: Method<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    method.write(&mut bytes, channel);
    bytes
}

/// The frames of a publish, one by one.
fn message(channel: u16, properties: &[u8], body: &[u8]) -> Vec<Vec<u8>> {
    let publish =
        Method::BasicPublish { exchange: "", key: "q", mandatory: false, immediate: false };
    let mut bytes = method(channel, publish);
    write_content(&mut bytes, channel, properties, body, 4096);
    let mut rest = &bytes[..];
    std::iter::from_fn(|| Some(rest.split_off(..Frame::parse(rest, 4096).ok()??.size())?.to_vec()))
        .collect()
}

fn declare(arguments: &TableWriter) -> Vec<u8> {
    let declare = Method::QueueDeclare {
        queue: "q",
        passive: false,
        durable: true,
        exclusive: false,
        auto_delete: false,
        no_wait: false,
        arguments: arguments.table(),
    };
    method(1, declare)
}

fn step(word: &str) -> Vec<u8> {
    let (name, channel) = word.split_once(':').map_or((word, 1), |(n, c)| (n, c.parse().unwrap()));
    let large = || message(channel, NO_PROPERTIES, &[7; 5000]);
    match name {
        "open" => method(channel, Method::ChannelOpen),
        "close" => {
            method(channel, Method::ChannelClose { code: 0, text: b"", class: 0, method: 0 })
        }
        "close-ok" => method(channel, Method::ChannelCloseOk),
        "commit" => method(channel, Method::TxCommit),
        "declare" => declare(TableWriter::default().put("x-expires", Field::Integer(5))),
        "empty" => message(channel, NO_PROPERTIES, b"").concat(),
        "huge" => message(channel, NO_PROPERTIES, &[7; 10_001]).concat(),
        "begin" => large()[..3].concat(),
        "end" => large()[3].clone(),
        _ => panic!("no step {word}"),
    }
}

fn show(call: &Call) -> String {
    match &call.request {
        Request::Publish(publish) => format!("publish({})", publish.draft.payload.body().len()),
        Request::Fail(_) => "fail".into(),
        Request::Close if call.no_wait => "forget".into(),
        other => format!("{other:?}").to_lowercase(),
    }
}

/// `failed` is the engine closing channel 1.
fn run(script: &str) -> String {
    let (mut inbound, mut calls, mut ending) = (inbound(), Vec::new(), None);
    for word in script.split(' ') {
        if word == "failed" {
            inbound.note_failed(1);
        } else if let Err(halt) = inbound.translate(&mut &step(word)[..], false, &mut calls) {
            let Halt::End(Ending::Closed(close)) = halt else { panic!("{halt:?}") };
            ending = Some((close.code as u16).to_string());
            break;
        }
    }
    calls.iter().map(show).chain(ending).collect::<Vec<_>>().join(" ")
}

#[test]
fn channels_open_fail_and_close_in_any_order() {
    let cases = [
        ("open close open", "open close open"),
        ("open open", "open 504"),
        ("close", "504"),
        ("close-ok", "504"),
        ("commit:0", "504"),
        ("open close-ok", "open 503"),
        ("open:1 open:900 open:3 open:4", "open open open 530"),
        ("open failed commit empty end open close-ok open commit", "open forget open commit"),
        ("open failed close close-ok close-ok", "open close 504"),
        ("open close failed close-ok open", "open close open"),
        ("open failed close open commit", "open close open commit"),
        ("open begin failed end close-ok", "open forget"),
        (
            "open empty huge empty close-ok open empty",
            "open publish(0) fail forget open publish(0)",
        ),
        ("open open:2 begin begin:2 end:2 end", "open open publish(5000) publish(5000)"),
        ("open begin commit", "open 505"),
        ("open empty end", "open publish(0) 505"),
    ];
    for (script, expected) in cases {
        assert_eq!(run(script), expected, "{script}");
    }
}

#[test]
fn a_blocked_connection_stops_just_before_its_first_publish() {
    let (mut inbound, mut calls) = (inbound(), Vec::new());
    let bytes = ["open", "commit", "empty"].map(step).concat();
    let mut rest = &bytes[..];
    assert_eq!(inbound.translate(&mut rest, true, &mut calls), Err(Halt::Blocked));
    assert_eq!((calls.len(), rest), (2, &step("empty")[..]));
}

#[test]
fn the_messages_of_one_read_share_one_allocation() {
    let mut calls = Vec::new();
    let bytes = [step("open"), message(1, NO_PROPERTIES, &[7; 256]).concat().repeat(100)].concat();
    inbound().translate(&mut &bytes[..], false, &mut calls).unwrap();
    let spans = calls[1..].iter().map(|call| match &call.request {
        Request::Publish(publish) => publish.draft.payload.as_bytes().as_ptr_range(),
        other => panic!("{other:?}"),
    });
    let spans: Vec<_> = spans.collect();
    assert!(spans.len() == 100 && spans.windows(2).all(|pair| pair[0].end == pair[1].start));
}

#[test]
fn blind_keys_leave_the_headers_and_stay_with_the_message() {
    let (mut keys, mut headers, mut calls) = (Vec::new(), TableWriter::default(), Vec::new());
    Field::Text(b"other").write(&mut keys);
    let visible = headers.put("CC", Field::Array(Array(&[]))).clone();
    headers.put("BCC", Field::Array(Array(&keys)));
    let mut properties = Properties::default();
    properties.set(Property::Headers, Some(headers.table().0));
    let bytes = [step("open"), message(1, &properties.to_vec(), b"").concat()].concat();
    inbound().translate(&mut &bytes[..], false, &mut calls).unwrap();
    let Request::Publish(publish) = &calls[1].request else { panic!("{calls:?}") };
    let head = publish.draft.payload.head();
    assert_eq!((head.headers(), head.notes.blind_keys), (visible.table(), Array(&keys)));
}

#[test]
fn a_bad_queue_argument_is_refused_by_name() {
    let cases = [
        ("x-message-ttl", Field::Integer(0), None),
        ("x-message-ttl", Field::Text(b"5"), Some(r#"it must be an integer, not "5""#)),
        ("x-expires", Field::Integer(0), Some("it must be from 1 to 315360000000, not 0")),
        (
            "x-max-length",
            Field::Integer(-1),
            Some("it must be from 0 to 9223372036854775807, not -1"),
        ),
        ("x-max-priority", Field::Integer(256), Some("it must be from 0 to 255, not 256")),
        (
            "x-tag-match",
            Field::Text(b"regex"),
            Some(r#"it must be one of word, contains, not "regex""#),
        ),
        ("x-dead-letter-routing-key", Field::Text(b"k"), Some("it needs x-dead-letter-exchange")),
        ("x-max-age", Field::Text(b"7D"), Some("fanq has no streams")),
        ("x-queue-mode", Field::Text(b"lazy"), None),
    ];
    for (key, value, why) in cases {
        let bytes = [step("open"), declare(TableWriter::default().put(key, value))].concat();
        let mut calls = Vec::new();
        inbound().translate(&mut &bytes[..], false, &mut calls).unwrap();
        let detail = match calls.remove(1).request {
            Request::Fail(fault) => Some(fault.detail),
            _ => None,
        };
        let text = |why| format!("invalid arg '{key}' for queue 'q' in vhost '/': {why}");
        assert_eq!(detail, why.map(text));
    }
}

/// The calls and the ending, when the bytes arrive `stride` at a time.
fn in_pieces(bytes: &[u8], stride: usize) -> (Vec<Origin>, Option<Halt>) {
    let (mut inbound, mut calls, mut unread) = (inbound(), Vec::new(), Vec::new());
    let halt = bytes.chunks(stride).find_map(|piece| {
        unread.extend_from_slice(piece);
        let mut rest = &unread[..];
        let halt = inbound.translate(&mut rest, false, &mut calls).err();
        unread = rest.to_vec();
        halt
    });
    let held: usize = inbound.channels.values().map(|channel| channel.content.gathered()).sum();
    assert_eq!(inbound.gathered, held);
    (calls.iter().map(|call| call.origin).collect(), halt)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2048) })]

    #[test]
    fn damaged_input_has_one_outcome_however_it_arrives(
        steps in vec(any::<Index>(), 1..8),
        damage in vec(any::<(Index, Index, u8)>(), 0..4),
        stride in 1..200_usize,
    ) {
        let words = ["declare", "empty", "commit", "begin:2", "end:2", "huge:2", "close:2", "open:2"];
        let mut steps: Vec<_> = steps.iter().map(|pick| step(words[pick.index(words.len())])).collect();
        for (pick, at, byte) in damage {
            let bytes = pick.get_mut(&mut steps);
            // Further on there is only body.
            let at = at.index(bytes.len().min(60));
            bytes[at] = byte;
        }
        let bytes = [step("open"), step("open:2"), steps.concat()].concat();
        prop_assert_eq!(in_pieces(&bytes, stride), in_pieces(&bytes, bytes.len()));
    }
}
