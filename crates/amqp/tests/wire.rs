//! The codec against an independent one, and against any bytes.

use amq_protocol::frame::{AMQPFrame, WriteContext, gen_frame, parse_frame};
use fanq_amqp::wire::{
    ContentHeader, Frame, FrameError, HEARTBEAT, Long, Method, MethodId, write_content,
};
use fanq_message::{Draft, Field, TableWriter};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn theirs(bytes: &[u8]) -> (AMQPFrame, &[u8]) {
    let (rest, frame) = parse_frame(bytes).unwrap();
    (frame, rest)
}

/// Each method, with how the other codec shows it. Neighbouring fields and flags differ, so that a
/// swap shows.
#[rustfmt::skip]
fn samples(table: &TableWriter) -> Vec<(Method<'_>, &'static str)> {
    use Method::*;
    let (arguments, yes, no) = (table.table(), true, false);
    vec![
        (ConnectionStart { major: 0, minor: 9, properties: arguments, mechanisms: Long(b"m"), locales: Long(b"l") },
            "Connection Start version_major 0 version_minor 9 server_properties k LongLongInt 5 mechanisms m locales l"),
        (ConnectionTune { channel_max: 1, frame_max: 2, heartbeat: 3 }, "Connection Tune channel_max 1 frame_max 2 heartbeat 3"),
        (ConnectionTuneOk { channel_max: 1, frame_max: 2, heartbeat: 3 }, "Connection TuneOk channel_max 1 frame_max 2 heartbeat 3"),
        (ConnectionOpen { vhost: "v", capabilities: b"", insist: no }, "Connection Open virtual_host v"),
        (ConnectionClose { code: 1, text: b"t", class: 2, method: 3 }, "Connection Close reply_code 1 reply_text t class_id 2 method_id 3"),
        (ChannelClose { code: 1, text: b"t", class: 2, method: 3 }, "Channel Close reply_code 1 reply_text t class_id 2 method_id 3"),
        (ChannelFlow { active: yes }, "Channel Flow active true"),
        (ExchangeDeclare { exchange: "e", kind: "t", passive: no, durable: yes, auto_delete: no, internal: no, no_wait: yes, arguments },
            "Exchange Declare exchange e kind t passive false durable true auto_delete false internal false nowait true arguments k LongLongInt 5"),
        (ExchangeDeclare { exchange: "e", kind: "t", passive: no, durable: no, auto_delete: yes, internal: no, no_wait: yes, arguments },
            "Exchange Declare exchange e kind t passive false durable false auto_delete true internal false nowait true arguments k LongLongInt 5"),
        (ExchangeDelete { exchange: "e", if_unused: yes, no_wait: no }, "Exchange Delete exchange e if_unused true nowait false"),
        (ExchangeBind { destination: "d", source: "s", key: "r", no_wait: yes, arguments },
            "Exchange Bind destination d source s routing_key r nowait true arguments k LongLongInt 5"),
        (ExchangeUnbind { destination: "d", source: "s", key: "r", no_wait: no, arguments },
            "Exchange Unbind destination d source s routing_key r nowait false arguments k LongLongInt 5"),
        (QueueDeclare { queue: "q", passive: no, durable: yes, exclusive: no, auto_delete: yes, no_wait: no, arguments },
            "Queue Declare queue q passive false durable true exclusive false auto_delete true nowait false arguments k LongLongInt 5"),
        (QueueDeclareOk { queue: "q", messages: 1, consumers: 2 }, "Queue DeclareOk queue q message_count 1 consumer_count 2"),
        (QueueBind { queue: "q", exchange: "e", key: "r", no_wait: yes, arguments },
            "Queue Bind queue q exchange e routing_key r nowait true arguments k LongLongInt 5"),
        (QueueUnbind { queue: "q", exchange: "e", key: "r", arguments }, "Queue Unbind queue q exchange e routing_key r arguments k LongLongInt 5"),
        (QueuePurge { queue: "q", no_wait: yes }, "Queue Purge queue q nowait true"),
        (QueueDelete { queue: "q", if_unused: no, if_empty: yes, no_wait: no }, "Queue Delete queue q if_unused false if_empty true nowait false"),
        (BasicQos { size: 0, count: 7, global: yes }, "Basic Qos prefetch_count 7 global true"),
        (BasicConsume { queue: "q", consumer: "c", no_local: no, no_ack: yes, exclusive: no, no_wait: yes, arguments },
            "Basic Consume queue q consumer_tag c no_local false no_ack true exclusive false nowait true arguments k LongLongInt 5"),
        (BasicCancel { consumer: "c", no_wait: yes }, "Basic Cancel consumer_tag c nowait true"),
        (BasicPublish { exchange: "e", key: "r", mandatory: yes, immediate: no }, "Basic Publish exchange e routing_key r mandatory true immediate false"),
        (BasicReturn { code: 1, text: b"t", exchange: b"e", key: b"r" }, "Basic Return reply_code 1 reply_text t exchange e routing_key r"),
        (BasicDeliver { consumer: "c", tag: 1, redelivered: yes, exchange: b"e", key: b"r" },
            "Basic Deliver consumer_tag c delivery_tag 1 redelivered true exchange e routing_key r"),
        (BasicGet { queue: "q", no_ack: yes }, "Basic Get queue q no_ack true"),
        (BasicGetOk { tag: 1, redelivered: no, exchange: b"e", key: b"r", remaining: 2 },
            "Basic GetOk delivery_tag 1 redelivered false exchange e routing_key r message_count 2"),
        (BasicAck { tag: 1, multiple: yes }, "Basic Ack delivery_tag 1 multiple true"),
        (BasicReject { tag: 1, requeue: yes }, "Basic Reject delivery_tag 1 requeue true"),
        (BasicNack { tag: 1, multiple: no, requeue: yes }, "Basic Nack delivery_tag 1 multiple false requeue true"),
    ]
}

/// The words of a method's debug form, without the names of the wrappers.
fn words(frame: &AMQPFrame) -> Vec<String> {
    let AMQPFrame::Method(_, method) = frame else { panic!("{frame:?}") };
    let shown = format!("{method:?}");
    let all = shown.split(|c: char| !c.is_alphanumeric() && c != '_');
    let wrappers = ["", "ShortString", "LongString", "FieldTable"];
    let mut words: Vec<_> = all.filter(|word| !wrappers.contains(word)).map(String::from).collect();
    words.dedup();
    words
}

#[test]
fn fields_mean_the_same_to_both_codecs() {
    let mut table = TableWriter::default();
    table.put("k", Field::Integer(5));
    for (method, shown) in samples(&table) {
        let mut ours = Vec::new();
        method.write(&mut ours, (!shown.starts_with("Connection")).into());
        let (frame, _) = theirs(&ours);
        assert_eq!(words(&frame).join(" "), shown);

        let (again, _) = gen_frame(&frame)(WriteContext::from(Vec::new())).unwrap().into_inner();
        let payload = Frame::parse(&again, 4096).unwrap().unwrap().payload;
        assert_eq!(Method::parse(payload), Ok(method));
    }
}

#[test]
fn both_codecs_know_the_same_methods_by_the_same_names_and_sizes() {
    let mut count = 0;
    for number in (0..=100).flat_map(|class| (0..=130).map(move |method| class << 16 | method)) {
        // With every field zero, the shortest payload that parses is the method's own size.
        let mut frames = (4..40).map(|size: u8| {
            let mut frame = [&[1, 0, 0, 0, 0, 0, size], &u32::to_be_bytes(number)[..]].concat();
            frame.resize(7 + usize::from(size), 0);
            frame.push(0xCE);
            frame
        });
        let shortest = frames.find(|frame| parse_frame(&frame[..]).is_ok());
        let id = MethodId::from_number(number);
        assert_eq!(id.is_some(), shortest.is_some(), "{number:#x}");
        let Some((id, mut bytes)) = id.zip(shortest) else { continue };
        assert_eq!(words(&theirs(&bytes).0)[..2].concat(), format!("{id:?}"));

        let mut ours = Vec::new();
        Method::parse(&bytes.split_off(7)[..usize::from(bytes[6])]).unwrap().write(&mut ours, 0);
        assert_eq!(ours[..7], bytes, "{id:?}");
        count += 1;
    }
    assert_eq!(count, 66);
}

#[test]
fn a_body_is_split_to_fit_the_receiver() {
    let attributes = [("team", fanq_filter::Value::Text(b"exec"))];
    let draft = Draft::native(&mut bytes::BytesMut::new(), "", attributes, b"").unwrap();
    for (size, parts) in [(0, &[][..]), (4088, &[4088]), (4089, &[4088, 1])] {
        let mut bytes = Vec::new();
        write_content(&mut bytes, 3, draft.payload.head().properties, &vec![7; size], 4096);
        let (AMQPFrame::Header(3, header), mut rest) = theirs(&bytes) else { panic!("no header") };
        assert_eq!((header.body_size, *header.properties.delivery_mode()), (size as u64, Some(2)));
        for &part in parts {
            let (frame, after) = theirs(rest);
            assert_eq!(frame, AMQPFrame::Body(3, vec![7; part]));
            rest = after;
        }
        assert!(rest.is_empty());
    }
    assert_eq!(theirs(&HEARTBEAT).0, AMQPFrame::Heartbeat);
}

#[test]
fn a_bad_frame_is_refused_as_early_as_it_shows() {
    let cases: [(&[u8], _); 5] = [
        (b"\x03\0\x01\0\0\x10", Ok(None)),
        (b"\x03\0\x01\0\0\x10\x00", Ok(None)),
        (b"\x03\0\x01\0\0\x10\x01", Err(FrameError::TooLarge { size: 4097, frame_max: 4096 })),
        (b"\x09\0\x01\0\0\0\x01", Err(FrameError::UnknownKind(9))),
        (b"\x08\0\0\0\0\0\0\x07", Err(FrameError::BadEnd(7))),
    ];
    for (bytes, expected) in cases {
        assert_eq!(Frame::parse(bytes, 4096), expected, "{bytes:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(4096) })]

    #[test]
    fn a_damaged_method_is_refused_or_reads_back_the_same(
        pick: prop::sample::Index,
        damage in vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let (mut table, mut bytes) = (TableWriter::default(), Vec::new());
        table.put_text("k", "value");
        pick.get(&samples(&table)).0.write(&mut bytes, 1);
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        let Ok(Some(frame)) = Frame::parse(&bytes, 4096) else { return Ok(()) };
        _ = ContentHeader::parse(frame.payload);
        if let Ok(method) = Method::parse(frame.payload) {
            let mut again = Vec::new();
            method.write(&mut again, 1);
            prop_assert_eq!(Method::parse(&again[7..again.len() - 1]), Ok(method));
        }
    }
}
