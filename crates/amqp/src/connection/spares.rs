//! Large buffers that connections borrow while they are busy, so that an idle one holds none and a
//! busy one allocates none.

use std::cell::RefCell;

/// Room for two of the largest frames.
pub(super) const BUFFER_BYTES: usize = 256 * 1024;
const SPARES_PER_THREAD: usize = 4;

thread_local! {
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// An empty buffer with room for at least [`BUFFER_BYTES`].
pub(super) fn take() -> Vec<u8> {
    SPARES.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(BUFFER_BYTES))
}

pub(super) fn give(mut buffer: Vec<u8>) {
    SPARES.with_borrow_mut(|spares| {
        let fits = (BUFFER_BYTES..=2 * BUFFER_BYTES).contains(&buffer.capacity());
        if fits && spares.len() < SPARES_PER_THREAD {
            buffer.clear();
            spares.push(buffer);
        }
    });
}
