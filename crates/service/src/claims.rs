//! Checks what a message that is sent straight to a queue says of its origin.
//!
//! Invariant: it names no user and no exchange that its sender could not have used over AMQP.

use fanq_access::{Caller, Operation as Need, Tag, Target};
use fanq_message::{Draft, Properties, Property};
use fanq_model::text::quoted;

use crate::{ErrorKind, Found, Result};

pub(crate) fn check_claims(caller: &Caller, to: &Found, drafts: &[Draft]) -> Result<()> {
    // Where nobody signs in, AMQP takes any name too.
    let Some(user) = caller.name() else { return Ok(()) };
    for (at, draft) in drafts.iter().enumerate() {
        let (head, text) = (draft.payload.head(), String::from_utf8_lossy);
        if let Some(claimed) = Properties::find(head.properties, Property::UserId)
            && claimed != user.as_bytes()
            && !caller.has(Tag::Impersonator)
        {
            return Err(ErrorKind::Invalid.because(format!(
                "messages[{at}].properties.userId is {}, but the sender is {}; leave it out, or \
                 sign in as that user or as one with the tag impersonator",
                quoted(&text(claimed)),
                quoted(user)
            )));
        }
        // With the default exchange, a CC header lets an AMQP client choose the key as well.
        if head.exchange.is_empty() {
            continue;
        }
        let exchange = text(head.exchange);
        for key in head.routing_keys().map(text) {
            let target =
                Target { routing_key: Some(&key), ..to.queue_target().exchange(&exchange) };
            if caller.check(Need::PutMessages, &target).is_err() {
                return Err(ErrorKind::Invalid.because(format!(
                    "messages[{at}].exchange is {}, to which {} may not publish with the key {}; \
                     leave the exchange out, or get that permission",
                    quoted(&exchange),
                    quoted(user),
                    quoted(&key)
                )));
            }
        }
    }
    Ok(())
}
