//! Gives each answer its `opc-request-id`: the client's own, or else a new one.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use data_encoding::HEXUPPER;

pub(crate) const REQUEST_ID: HeaderName = HeaderName::from_static("opc-request-id");

pub(crate) struct RequestIds {
    process: u64,
    next: AtomicU64,
}

impl RequestIds {
    pub(crate) fn new() -> Self {
        Self { process: RandomState::new().hash_one(0), next: AtomicU64::new(1) }
    }

    pub(crate) fn for_request(&self, headers: &HeaderMap) -> HeaderValue {
        if let Some(given) = headers.get(REQUEST_ID).filter(|given| !given.is_empty()) {
            return given.clone();
        }
        let serial = self.next.fetch_add(1, Ordering::Relaxed);
        let id = u128::from(self.process) << 64 | u128::from(serial);
        let mut hex = [0; 32];
        HEXUPPER.encode_mut(&id.to_be_bytes(), &mut hex);
        HeaderValue::from_bytes(&hex).expect("hex digits are valid in a header")
    }
}
