use bytes::BytesMut;
use fanq_engine::{Fault, FaultKind, Reply};
use fanq_filter::Value;
use fanq_message::Draft;
use fanq_model::{Location, MessageId};

use super::*;
use crate::wire::{Frame, FrameKind};

fn confirmed(up_to: u64, accepted: bool) -> Notice {
    Notice::Confirmed { up_to, accepted }
}

fn replied(method: MethodId) -> Notice {
    Notice::Replied(Origin(method as u32), Reply::Done)
}

fn delivered(to: Recipient) -> Notice {
    let (id, location) = (MessageId(1), Location::default());
    Notice::Delivered(Delivered {
        to,
        tag: 9,
        no_ack: false,
        redelivered: false,
        earlier_deliveries: 0,
        id,
        location,
    })
}

fn payload(attribute_bytes: usize) -> Payload {
    let text = vec![b'x'; attribute_bytes];
    Draft::native(&mut BytesMut::new(), "", [("k", Value::Text(&text))], b"").unwrap().payload
}

fn translate(notices: Vec<(u16, Notice)>, payload: Payload) -> (Vec<u8>, Vec<Call>) {
    let (mut outbound, mut out) =
        (Outbound::new(&Terms::example(), ErrorLog::new(([127, 0, 0, 1], 1).into())), Vec::new());
    let mut payloads = std::iter::repeat(Ok(payload.borrowed()));
    let each = |(channel, notice)| outbound.translate(channel, notice, &mut payloads, &mut out);
    notices.into_iter().map(each).for_each(drop);
    outbound.finish(&mut out);
    (out, outbound.take_reports().collect())
}

fn methods(mut bytes: &[u8]) -> Vec<Method<'_>> {
    let frames = std::iter::from_fn(|| {
        Frame::parse(bytes, 4088).unwrap().inspect(|frame| bytes = &bytes[frame.size()..])
    });
    let methods = frames.filter(|frame| frame.kind == FrameKind::Method);
    methods.map(|frame| Method::parse(frame.payload).unwrap()).collect()
}

#[test]
fn confirms_are_joined_but_pass_only_deliveries() {
    let ack = |up_to| (1, confirmed(up_to, true));
    let nack = |up_to| (1, confirmed(up_to, false));
    let delivery = (1, delivered(Recipient::Subscriber(SubscriberId(1))));
    let cases = [
        (vec![ack(1)], "ack 1"),
        (vec![ack(1), delivery, (2, confirmed(1, true)), ack(2)], "BasicDeliver, ack ..2, ack 1"),
        (vec![ack(2), nack(3), ack(4), nack(6)], "ack ..2, nack 3, ack 4, nack ..6"),
        (vec![ack(1), (1, Notice::Returned(payload(0))), ack(2)], "ack 1, BasicReturn, ack 2"),
        (
            vec![ack(5), (1, replied(MethodId::ChannelClose)), ack(1)],
            "ack ..5, ChannelCloseOk, ack 1",
        ),
    ];
    for (notices, expected) in cases {
        let range = |multiple| if multiple { ".." } else { "" };
        let (bytes, _) = translate(notices, payload(0));
        let shown = methods(&bytes).into_iter().map(|method| match method {
            Method::BasicAck { tag, multiple } => format!("ack {}{tag}", range(multiple)),
            Method::BasicNack { tag, multiple, .. } => format!("nack {}{tag}", range(multiple)),
            other => format!("{:?}", other.id()),
        });
        assert_eq!(shown.collect::<Vec<_>>().join(", "), expected);
    }
}

#[test]
fn a_message_whose_header_does_not_fit_is_set_aside() {
    let get =
        || vec![(1, delivered(Recipient::Get { group: fanq_model::GroupId(1), remaining: 0 }))];
    let fitting = 4096 - 20 - payload(0).head().properties.len();
    let (bytes, reports) = translate(get(), payload(fitting));
    assert!(matches!(methods(&bytes)[..], [Method::BasicGetOk { .. }]) && reports.is_empty());

    let (bytes, reports) = translate(get(), payload(fitting + 1));
    assert_eq!(methods(&bytes), [Method::BasicGetEmpty]);
    assert!(matches!(reports[..], [Call { request: Request::Unreadable(9, _), .. }]));
}

#[test]
fn a_long_reply_text_is_cut_between_characters() {
    let fault = Fault { kind: FaultKind::NotFound, detail: "é".repeat(200) };
    let failed = Notice::Failed(Origin(MethodId::BasicGet as u32), Box::new(fault));
    let text = format!("NOT_FOUND - {}", "é".repeat(121));
    let close = Method::ChannelClose { code: 404, text: text.as_bytes(), class: 60, method: 70 };
    assert_eq!(methods(&translate(vec![(1, failed)], payload(0)).0), [close]);
}
