//! Makes numbered message bodies, and recognises them when they come back.
//!
//! A body is its sequence number in hexadecimal, then a slice of random bytes. Making one is a
//! copy and checking one is a comparison.

pub(super) const NUMBER_DIGITS: usize = 12;
/// The filler repeats only at this distance, which is beyond the window of a fast compressor. It is
/// odd, so that no power-of-two stride lands on the same slice every time.
const PERIOD: u64 = (8 << 20) + 1;

#[derive(Clone, Copy)]
pub(super) enum Alphabet {
    Bytes,
    /// Printable, and in need of no escape in JSON.
    Text,
}

pub(super) struct Bodies {
    pool: Vec<u8>,
    filler_bytes: usize,
}

impl Bodies {
    pub(super) fn new(size: usize, alphabet: Alphabet) -> Self {
        let filler_bytes = size.saturating_sub(NUMBER_DIGITS);
        let mut pool = vec![0; PERIOD as usize + filler_bytes];
        match alphabet {
            // A fixed seed lets one run drain and verify what another published.
            Alphabet::Bytes => fastrand::Rng::with_seed(1).fill(&mut pool),
            Alphabet::Text => {
                let letters: Vec<_> = (b'!'..=b'~').filter(|it| !br#""\"#.contains(it)).collect();
                let mut random = fastrand::Rng::new();
                pool.fill_with(|| letters[random.usize(..letters.len())]);
            }
        }
        Self { pool, filler_bytes }
    }

    pub(super) fn size(&self) -> usize {
        NUMBER_DIGITS + self.filler_bytes
    }

    pub(super) fn append(&self, sequence: u64, out: &mut Vec<u8>) {
        let digit = |place: usize| b"0123456789abcdef"[(sequence >> (4 * place)) as usize & 15];
        out.extend((0..NUMBER_DIGITS).rev().map(digit));
        out.extend_from_slice(self.filler(sequence));
    }

    /// `None` unless every byte is as it was made.
    pub(super) fn sequence_of(&self, body: &[u8]) -> Option<u64> {
        let (number, filler) = body.split_at_checked(NUMBER_DIGITS)?;
        let sequence = u64::from_str_radix(str::from_utf8(number).ok()?, 16).ok()?;
        (filler == self.filler(sequence)).then_some(sequence)
    }

    fn filler(&self, sequence: u64) -> &[u8] {
        let start = sequence.wrapping_mul(self.filler_bytes as u64) % PERIOD;
        &self.pool[start as usize..][..self.filler_bytes]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_recognised_only_while_it_is_intact() {
        let bodies = Bodies::new(64, Alphabet::Bytes);
        let mut body = Vec::new();
        bodies.append(999, &mut body);
        assert_eq!((body.len(), bodies.sequence_of(&body)), (64, Some(999)));
        assert_eq!(bodies.sequence_of(&body[..63]), None);
        for place in 0..body.len() {
            let mut damaged = body.clone();
            damaged[place] ^= 1;
            assert_eq!(bodies.sequence_of(&damaged), None, "byte {place}");
        }
    }
}
