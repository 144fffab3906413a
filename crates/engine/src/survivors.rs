//! What the journal's segments still hold, and copying a few old messages out of one.

use fanq_model::{Location, MessageId};

use crate::engine::{Engine, SLICE};
use crate::record::Record;

#[derive(Clone, Debug, Default)]
pub struct Survivors {
    pub messages: Vec<(MessageId, Location)>,
    /// Where to go on from, if the segment may hold more.
    pub resume: Option<MessageId>,
}

impl Engine {
    /// Each segment that holds a payload still needed, in order, with the bytes of those.
    pub fn live_bytes(&self) -> impl Iterator<Item = (u32, u64)> {
        self.state.messages.live_bytes()
    }

    /// A slice of the messages in `segment`, from `from` upward, of about `max_bytes`.
    pub fn survivors(&self, segment: u32, from: MessageId, max_bytes: u64) -> Survivors {
        let (mut found, mut bytes) = (Survivors::default(), 0);
        for (seen, (id, stored)) in self.state.messages.candidates_in(segment, from).enumerate() {
            if bytes >= max_bytes || seen == SLICE * 8 {
                found.resume = Some(id);
                break;
            }
            if stored.location.segment() == segment {
                bytes += u64::from(stored.location.len);
                found.messages.push((id, stored.location));
            }
        }
        found
    }

    /// Stores `payload`, which was read at `from`, again. A message that has gone since stays gone.
    pub fn copy_forward(&mut self, id: MessageId, from: Location, payload: &[u8]) {
        if self.state.messages.get(id).is_some_and(|message| message.stored.location == from) {
            self.commit(&Record::CopiedForward { id, payload });
        }
    }
}
