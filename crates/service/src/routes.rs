//! Tries where the broker would send a message. Nothing is published, and nothing is counted.

use fanq_access::{Caller, DEFAULT_EXCHANGE, Operation as Need, Target};
use fanq_engine::{HopEnd, Message, RouteStop, read_publish};
use fanq_message::{Properties, Property};
use fanq_model::QueueInfo;
use fanq_model::bounds::MAX_NAME_BYTES;

use crate::exchanges::existing;
use crate::{Error, ErrorKind, Result, Service};

/// All that routing can look at.
pub struct TrialMessage<'a> {
    /// The default exchange is the empty name, or `amq.default`.
    pub exchange: &'a str,
    pub key: &'a str,
    /// The entries of a checked table.
    pub headers: Vec<u8>,
    pub properties: Vec<(Property, Vec<u8>)>,
}

pub struct RouteTrial {
    /// Without the hops to queues that the caller may not list.
    pub stops: Vec<RouteStop>,
    /// The cell has such queues. It does not depend on the message, so that no trial tells their
    /// names or keys.
    pub is_partial: bool,
}

impl Service {
    pub async fn try_route(
        &self,
        caller: &Caller,
        cell: &str,
        message: TrialMessage<'_>,
    ) -> Result<RouteTrial> {
        caller.check(Need::GetCell, &Target::cell(cell))?;
        let cell = self.cells_named(caller, Some(cell))?.remove(0);
        let exchange = if message.exchange == DEFAULT_EXCHANGE { "" } else { message.exchange };
        if exchange.len().max(message.key.len()) > MAX_NAME_BYTES {
            return Err(ErrorKind::Invalid.because(format!(
                "an exchange's name and a routing key have at most {MAX_NAME_BYTES} bytes"
            )));
        }
        let mut properties = Properties::default();
        properties.set(Property::Headers, Some(&message.headers));
        message.properties.iter().for_each(|(name, bytes)| properties.set(*name, Some(bytes)));
        let (key, encoded) = (message.key, properties.to_vec());
        let sent = Message { exchange, key, mandatory: false, properties: &encoded, body: &[] };
        let publish = read_publish(sent, properties, (None, None), &mut Default::default())
            .map_err(Error::Fault)?;
        let name = exchange.to_owned();
        let trial = cell.run(move |engine| {
            if !name.is_empty() && existing(engine, &name)?.internal {
                return Err(ErrorKind::Invalid.because(format!(
                    "the exchange {name:?} is internal, so the broker would refuse the message; \
                     try an exchange that is bound to it"
                )));
            }
            let stops = engine.try_route(&publish.draft.payload.head());
            Ok((stops, Vec::from_iter(engine.queues().cloned())))
        });
        let (mut stops, queues) = trial.await??;
        let is_listed = |it: &QueueInfo| caller.may(Need::ListQueues, &Target::of(&cell, it));
        for stop in &mut stops {
            stop.hops.retain(|hop| !matches!(&hop.to, HopEnd::Queue(it) if !is_listed(it)));
        }
        Ok(RouteTrial { stops, is_partial: !queues.iter().all(|it| is_listed(it)) })
    }
}
