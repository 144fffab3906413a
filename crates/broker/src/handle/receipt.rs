//! Receipts: a lease, signed with its cell's secret, as text that is safe in a URL.

use std::fmt;

use data_encoding::BASE64URL_NOPAD;
use fanq_model::{Lease, LeaseSerial, MessageId};
use siphasher::sip128::SipHasher24;

/// As the first byte, it also makes every receipt start with a letter.
const VERSION: u8 = 1;
const SIGNED_BYTES: usize = 17;
const RAW_BYTES: usize = SIGNED_BYTES + 16;
const TEXT_BYTES: usize = RAW_BYTES / 3 * 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReceiptError {
    #[error("the receipt is malformed; pass it exactly as it was received")]
    Malformed,
    #[error("the receipt was not given out here; pass it exactly as it was received")]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt([u8; TEXT_BYTES]);

impl Receipt {
    pub(crate) fn sign(secret: &[u8; 16], lease: Lease) -> Self {
        let mut raw = [VERSION; RAW_BYTES];
        raw[1..9].copy_from_slice(&lease.message.0.to_be_bytes());
        raw[9..SIGNED_BYTES].copy_from_slice(&lease.serial.0.to_be_bytes());
        let signature = signature(secret, &raw[..SIGNED_BYTES]);
        raw[SIGNED_BYTES..].copy_from_slice(&signature.to_le_bytes());
        let mut text = [0; TEXT_BYTES];
        BASE64URL_NOPAD.encode_mut(&raw, &mut text);
        Self(text)
    }

    pub(crate) fn verify(secret: &[u8; 16], text: &str) -> Result<Lease, ReceiptError> {
        let mut raw = [0; RAW_BYTES];
        if text.len() != TEXT_BYTES
            || BASE64URL_NOPAD.decode_mut(text.as_bytes(), &mut raw).is_err()
        {
            return Err(ReceiptError::Malformed);
        }
        let number = |at: usize| u64::from_be_bytes(std::array::from_fn(|byte| raw[at + byte]));
        let given = u128::from_le_bytes(std::array::from_fn(|byte| raw[SIGNED_BYTES + byte]));
        if given != signature(secret, &raw[..SIGNED_BYTES]) {
            return Err(ReceiptError::Unknown);
        }
        Ok(Lease { message: MessageId(number(1)), serial: LeaseSerial(number(9)) })
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("base64 is ASCII")
    }
}

fn signature(secret: &[u8; 16], signed: &[u8]) -> u128 {
    SipHasher24::new_with_key(secret).hash(signed).as_u128()
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_text_that_this_cell_signed_names_the_lease() {
        let lease = Lease { message: MessageId(7), serial: LeaseSerial(9) };
        let text = Receipt::sign(&[1; 16], lease).to_string();
        assert_eq!(Receipt::verify(&[1; 16], &text), Ok(lease));
        assert_eq!(Receipt::verify(&[2; 16], &text), Err(ReceiptError::Unknown));
        assert_eq!(Receipt::verify(&[1; 16], &text[1..]), Err(ReceiptError::Malformed));
        for at in 0..text.len() {
            let mut altered = text.clone();
            altered.replace_range(at..=at, if &text[at..=at] == "x" { "y" } else { "x" });
            assert_eq!(Receipt::verify(&[1; 16], &altered), Err(ReceiptError::Unknown), "{at}");
        }
    }
}
