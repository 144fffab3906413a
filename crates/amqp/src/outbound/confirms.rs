//! Joins a channel's publisher confirms into as few frames as possible.

use crate::wire::Method;

#[derive(Default)]
pub(super) struct Confirms {
    /// The client knows the fate of every publish up to this number.
    told: u64,
    /// Those above `told` and up to this one are accepted.
    accepted: u64,
}

impl Confirms {
    #[inline]
    pub(super) fn is_holding(&self) -> bool {
        self.accepted > self.told
    }

    #[inline]
    pub(super) fn accept(&mut self, up_to: u64) {
        self.accepted = up_to;
    }

    pub(super) fn refuse(&mut self, up_to: u64, out: &mut Vec<u8>, channel: u16) {
        self.flush(out, channel);
        let multiple = self.advance(up_to);
        Method::BasicNack { tag: up_to, multiple, requeue: false }.write(out, channel);
    }

    #[inline]
    pub(super) fn flush(&mut self, out: &mut Vec<u8>, channel: u16) {
        if self.is_holding() {
            let multiple = self.advance(self.accepted);
            Method::BasicAck { tag: self.accepted, multiple }.write(out, channel);
        }
    }

    /// Whether that covers more than one publish.
    fn advance(&mut self, up_to: u64) -> bool {
        std::mem::replace(&mut self.told, up_to) + 1 < up_to
    }
}
