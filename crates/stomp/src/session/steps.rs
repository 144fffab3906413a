//! Makes a SEND, an ACK or a NACK a step of a batch, if the caller may take it.

use std::sync::Arc;

use fanq_access::Operation;
use fanq_broker::Cell;
use fanq_model::Side;

use super::{NO_TRANSACTIONS, Session};
use crate::batch::{Settlement, Step};
use crate::destination::{Destination, Place, hidden};
use crate::fault::{Cause, required};
use crate::message;
use crate::wire::{Command, Frame};

impl Session {
    pub(super) async fn step(&mut self, frame: &Frame) -> Result<(Cell, Step), Cause> {
        match frame.command {
            _ if frame.header("transaction").is_some() => Err(NO_TRANSACTIONS.into()),
            Command::Send => self.send(frame).await,
            _ => self.settle(frame).await,
        }
    }

    async fn send(&mut self, frame: &Frame) -> Result<(Cell, Step), Cause> {
        let (need, destination) = (Operation::PutMessages, Destination::of(frame, &self.options)?);
        let place = destination.place(self.service.broker(), None);
        let place = place.map_err(|refusal| hidden(&self.terms.caller, need, refusal))?;
        self.check(need, &place).await?;
        if place.source.side == Side::Dead {
            return Err("a dead-letter queue takes no messages; send to the id without -dlq".into());
        }
        let draft = message::draft(&mut self.arena, frame, destination.channel.unwrap_or(""))?;
        Ok((place.cell, Step::Publish(place.source.queue, draft)))
    }

    async fn settle(&mut self, frame: &Frame) -> Result<(Cell, Step), Cause> {
        let name = self.terms.settling_header();
        let (receipt, is_ack) = (required(frame, name)?, frame.command == Command::Ack);
        // A receipt tells its cell but not its group, so one that no window holds any more is
        // tried wherever this connection has subscribed.
        let current = self.subscriptions.iter().map(|subscription| &subscription.place);
        let known = current.chain(&self.former);
        let signed =
            known.clone().find_map(|it| Some((it.cell.clone(), it.cell.lease(receipt).ok()?)));
        let (cell, lease) = signed.ok_or_else(|| {
            let from = if name == "id" { "ack" } else { name };
            format!(
                "{name} names no message of a subscription here; copy it from {from} in the MESSAGE"
            )
        })?;
        let in_cell = |place: &Place| place.cell.id() == cell.id();
        let holder =
            self.subscriptions.iter().find(|it| in_cell(&it.place) && it.window.holds(lease));
        let window = holder.map(|holder| Arc::clone(&holder.window));
        let places: Vec<Place> = match holder {
            Some(holder) => vec![holder.place.clone()],
            None => known.filter(|place| in_cell(place)).cloned().collect(),
        };

        let need = if is_ack { Operation::DeleteMessage } else { Operation::UpdateMessage };
        let (mut sources, mut denial) = (Vec::new(), None);
        for place in places {
            match self.check(need, &place).await {
                Ok(()) => sources.push(place.source),
                Err(cause) => denial = Some(cause),
            }
        }
        match denial.filter(|_| sources.is_empty()) {
            Some(cause) => Err(cause),
            None => Ok((cell, Step::Settle(Settlement { lease, is_ack, sources, window }))),
        }
    }

    async fn check(&mut self, need: Operation, place: &Place) -> Result<(), Cause> {
        let caller = &self.terms.caller;
        if caller.is_unrestricted() {
            return Ok(());
        }
        if let Some(found) = self.found.iter().find(|found| found.place == *place) {
            return Ok(caller.check(need, &found.target(need))?);
        }
        let found = place.look_up(caller, need).await?;
        caller.check(need, &found.target(need))?;
        self.found.push(found);
        Ok(())
    }
}
