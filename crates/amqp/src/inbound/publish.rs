//! Makes the draft of a message whose frames have all come.

use bytes::BytesMut;
use fanq_engine::{Message, Publish, read_publish};
use fanq_message::{Malformed, Properties};

use super::{Batch, Refusal};
use crate::close::{Close, Code};
use crate::terms::Terms;
use crate::wire::MethodId;

/// No less than the stored form adds to a message's parts, and no more than its frames do.
const STORED_EXTRA_BYTES: usize = 32;

#[inline]
pub(super) fn prepare(
    message: Message<'_>,
    terms: &Terms,
    reply_address: Option<&str>,
    batch: &mut Batch<'_>,
) -> Result<Publish, Refusal> {
    let Message { exchange, key, properties, body, .. } = message;
    let size = STORED_EXTRA_BYTES + exchange.len() + key.len() + properties.len() + body.len();
    if batch.arena.capacity() < size {
        batch.arena = BytesMut::with_capacity(size + batch.bytes_ahead);
    }
    let properties = Properties::parse(properties).map_err(undecodable)?;
    let user = Some(&*terms.user).filter(|_| !terms.may_impersonate);
    Ok(read_publish(message, properties, (user, reply_address), &mut batch.arena)?)
}

#[cold]
fn undecodable(cause: Malformed) -> Close {
    // RabbitMQ fails inside on a value that it cannot represent, and clients know that code.
    let code = match cause {
        Malformed::UnknownType(_) | Malformed::NotFinite => Code::InternalError,
        _ => Code::FrameError,
    };
    code.because(format!("cannot decode the properties: {cause}")).at(MethodId::BasicPublish)
}
