//! STOMP frames keep within their limits, and come out the same however the bytes arrive.

use bytes::BytesMut;
use fanq_stomp::wire::{Frame, FrameError, Limits, Parser, Version};

const LIMITS: Limits = Limits { head_bytes: 200, headers: 6, body_bytes: 100 };

/// The first byte chooses the version and the size of a read.
pub(crate) fn check(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let version = [Version::V1_0, Version::V1_1, Version::V1_2][usize::from(choice % 3)];
    let at_once = parse(version, bytes, usize::MAX);
    assert_eq!(parse(version, bytes, usize::from(choice / 3) + 1), at_once);
    for frame in at_once.0 {
        assert!(frame.headers.len() <= LIMITS.headers && frame.body.len() <= LIMITS.body_bytes);
    }
}

fn parse(version: Version, bytes: &[u8], stride: usize) -> (Vec<Frame>, Option<FrameError>) {
    let (mut parser, mut unread) = (Parser::new(version, LIMITS), BytesMut::new());
    let mut frames = Vec::new();
    for piece in bytes.chunks(stride) {
        unread.extend_from_slice(piece);
        while let Some(parsed) = parser.parse(&mut unread).transpose() {
            match parsed {
                Ok(frame) => frames.push(frame),
                Err(error) => return (frames, Some(error)),
            }
        }
        assert!(unread.len() <= LIMITS.head_bytes.max(LIMITS.body_bytes));
    }
    (frames, None)
}
