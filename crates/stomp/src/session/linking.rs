//! Which frames go to RabbitMQ's dialect, and the cell that the connection is linked to.

use std::net::IpAddr;

use fanq_broker::Cell;
use fanq_engine::Profile;
use fanq_model::DEFAULT_CELL;

use super::{NO_TRANSACTIONS, Session};
use crate::fault::{Cause, ErrorFrame};
use crate::rabbitmq::Link;
use crate::wire::{Command, Frame};

impl Session {
    pub(super) fn is_rabbitmqs(&self, frame: &Frame) -> bool {
        match frame.command {
            Command::Send | Command::Subscribe => {
                frame.header("destination").is_some_and(|it| it.starts_with('/'))
            }
            Command::Ack | Command::Nack => {
                self.is_link_used()
                    && frame.header(self.terms.settling_header()).is_some_and(Link::is_message_id)
            }
            Command::Unsubscribe => {
                let id = self.terms.subscription_id(frame).ok();
                self.link.as_ref().zip(id).is_some_and(|(link, id)| link.has_subscription(id))
            }
            _ => false,
        }
    }

    fn is_link_used(&self) -> bool {
        self.link.as_ref().is_some_and(Link::is_used)
    }

    /// Many clients give the server's own address as `host` unless they are told otherwise.
    pub(super) fn vhost(&self) -> &str {
        let is_address = |host: &str| host == "localhost" || host.parse::<IpAddr>().is_ok();
        let is_named = |host: &&str| {
            !host.is_empty()
                && (!is_address(host) || self.service.broker().cell_named(host).is_some())
        };
        self.terms.host.as_deref().filter(is_named).unwrap_or(DEFAULT_CELL)
    }

    fn link_to(&self, cell: Cell) -> Result<Link, Cause> {
        let profile = Profile {
            address: self.ends.peer.to_string(),
            local_address: self.ends.local.to_string(),
            user: self.terms.user.clone(),
            protocol: format!("STOMP {}", self.terms.version.name()),
            has_tls: self.ends.has_tls,
            halts_at_a_refusal: true,
            ..Profile::default()
        };
        Ok(Link::open(
            cell,
            profile,
            (self.terms.version, self.outbox.clone()),
            self.faults.0.clone(),
        )?)
    }

    /// Has the connection listed in this cell, unless it depends on another.
    pub(super) fn attend(&mut self, cell: Option<Cell>) {
        let is_free = |cell: &Cell| {
            self.link.as_ref().is_none_or(|it| !it.is_used() && it.cell.id() != cell.id())
        };
        let wanted =
            cell.filter(|cell| is_free(cell) && self.service.may_enter(&self.terms.caller, cell));
        if let Some(Ok(link)) = wanted.map(|cell| self.link_to(cell)) {
            self.link = Some(link);
        }
    }

    pub(super) fn pass_to_link(&mut self, frame: &Frame) -> Result<(), Cause> {
        if frame.header("transaction").is_some() {
            return Err(NO_TRANSACTIONS.into());
        }
        if !self.is_link_used() {
            let (broker, vhost) = (self.service.broker(), self.vhost());
            let cell =
                broker.cell_named(vhost).filter(|cell| self.terms.caller.enter(broker, cell));
            let cell = cell.ok_or_else(|| format!("Virtual host '{vhost}' access denied; give host in CONNECT the name of a cell that the user may use"))?;
            // Anew, since the cell may have restarted under a link that was only for show.
            self.link = Some(self.link_to(cell)?);
        }
        self.is_link_ahead = true;
        let link = self.link.as_mut().expect("it was just made");
        link.take(frame, (&self.service, &self.terms), &mut self.arena)
    }

    /// Before a frame whose answer does not come by the link, and must not overtake those that do.
    pub(super) async fn catch_up_with_link(&mut self) -> Result<(), ErrorFrame> {
        if let Some(link) = self.link.as_mut().filter(|_| std::mem::take(&mut self.is_link_ahead))
            && !link.catch_up().await?
        {
            return Err(self
                .faults
                .1
                .try_recv()
                .unwrap_or_else(|_| ErrorFrame::new(fanq_broker::Unavailable)));
        }
        Ok(())
    }
}
