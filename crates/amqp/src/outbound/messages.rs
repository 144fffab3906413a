//! The frames of a message on its way to a client.
//!
//! Invariant: a message that cannot be framed leaves no frame.

use fanq_broker::LONG_BYTES;
use fanq_engine::{Delivered, Recipient};
use fanq_message::{Field, Head, Payload, Properties, Property, TableWriter};

use super::Channel;
use crate::wire::{ContentHeader, Method, write_body, write_content, write_header};

const NO_ROUTE: u16 = 312;
const DELIVERY_COUNT: &[u8] = b"x-delivery-count";

#[derive(Clone, Copy)]
pub(super) struct Framer {
    pub(super) channel: u16,
    pub(super) frame_max: u32,
}

impl Framer {
    /// Leaves the body of a long message to the caller, and then gives its size.
    #[inline]
    pub(super) fn deliver(
        self,
        out: &mut Vec<u8>,
        delivered: &Delivered,
        channel: &Channel,
        payload: &Payload<&[u8]>,
    ) -> Result<Option<usize>, String> {
        let Delivered { tag, redelivered, .. } = *delivered;
        let Head { exchange, routing_key: key, properties, .. } = payload.head();
        let method = match delivered.to {
            Recipient::Subscriber(subscriber) => {
                let consumer = channel.consumer(subscriber);
                Method::BasicDeliver { consumer, tag, redelivered, exchange, key }
            }
            Recipient::Get { remaining, .. } => {
                Method::BasicGetOk { tag, redelivered, exchange, key, remaining }
            }
        };
        let body = payload.body();
        match delivered.earlier_deliveries {
            0 => self.announce(out, method, properties, body.len())?,
            count => self.announce(out, method, &counted(properties, count)?, body.len())?,
        }
        if payload.as_bytes().len() > LONG_BYTES {
            return Ok(Some(body.len()));
        }
        write_body(out, self.channel, body, self.frame_max);
        Ok(None)
    }

    pub(super) fn reply(
        self,
        out: &mut Vec<u8>,
        consumer: &str,
        tag: u64,
        payload: &Payload,
    ) -> Result<(), String> {
        let Head { exchange, routing_key: key, properties, .. } = payload.head();
        let method = Method::BasicDeliver { consumer, tag, redelivered: false, exchange, key };
        self.announce(out, method, properties, payload.body().len())?;
        write_body(out, self.channel, payload.body(), self.frame_max);
        Ok(())
    }

    /// The size of the properties is not checked, since they came from this very client.
    pub(super) fn send_back(self, out: &mut Vec<u8>, payload: &Payload) {
        let Head { exchange, routing_key: key, properties, .. } = payload.head();
        Method::BasicReturn { code: NO_ROUTE, text: b"NO_ROUTE", exchange, key }
            .write(out, self.channel);
        write_content(out, self.channel, properties, payload.body(), self.frame_max);
    }

    #[inline]
    fn announce(
        self,
        out: &mut Vec<u8>,
        method: Method<'_>,
        properties: &[u8],
        body_len: usize,
    ) -> Result<(), String> {
        let Self { channel, frame_max } = self;
        // A client would drop its connection over such a frame, and get it again on the next.
        let size = properties.len() + ContentHeader::OVERHEAD;
        if size > frame_max as usize {
            return Err(format!(
                "its properties need a frame of {size} bytes, and the consumer's frame-max is \
                 {frame_max}"
            ));
        }
        method.write(out, channel);
        write_header(out, channel, properties, body_len);
        Ok(())
    }
}

fn counted(properties: &[u8], count: u32) -> Result<Vec<u8>, String> {
    let mut properties = Properties::parse(properties).map_err(|cause| cause.to_string())?;
    let mut headers = TableWriter::keeping(properties.headers(), |key| key != DELIVERY_COUNT);
    headers.put(DELIVERY_COUNT, Field::Integer(count.into()));
    properties.set(Property::Headers, Some(headers.table().0));
    Ok(properties.to_vec())
}
