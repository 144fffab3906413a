//! Acts on the frames of a client that has signed in.
//!
//! Invariant: frames take effect, and are answered, in the order in which they came.

mod linking;
mod steps;
mod subscribing;

use std::collections::VecDeque;
use std::ops::ControlFlow;

use bytes::BytesMut;
use fanq_cluster::Key;
use fanq_listen::Ends;
use fanq_model::DEFAULT_CELL;
use fanq_service::Service;
use tokio::sync::{mpsc, watch};

use crate::Options;
use crate::batch::Batch;
use crate::counts::Counted;
use crate::destination::{Destination, Found, Place};
use crate::fault::{Cause, ErrorFrame, FrameRef};
use crate::handshake::Terms;
use crate::input::Input;
use crate::outbox::{Kind, Outbox};
use crate::rabbitmq::Link;
use crate::relay::Elsewhere;
use crate::subscription::Subscription;
use crate::wire::{Command, Frame};

const NO_TRANSACTIONS: &str = "transactions are not supported; ask for a receipt on each frame";
const ON_ANOTHER_NODE: &str = "that queue's cell is on another node than the first destination's; use a connection for each cell";

pub(crate) struct Session {
    service: Service,
    ends: Ends,
    is_relayed: bool,
    link: Option<Link>,
    /// Whether the link has taken frames that may be unanswered.
    is_link_ahead: bool,
    /// The latest queue or virtual host that was found to be here.
    found_here: Option<String>,
    options: Options,
    terms: Terms,
    outbox: Outbox,
    subscriptions: Vec<Subscription>,
    /// Of the latest subscriptions that were ended, whose messages can still be acknowledged.
    former: VecDeque<Place>,
    faults: (mpsc::Sender<ErrorFrame>, mpsc::Receiver<ErrorFrame>),
    batch: Option<Batch>,
    /// Good until the batch is committed.
    found: Vec<Found>,
    arena: BytesMut,
}

impl Session {
    pub(crate) fn new(
        service: Service,
        (ends, is_relayed): (Ends, bool),
        options: Options,
        terms: Terms,
        outbox: Outbox,
    ) -> Self {
        Self {
            service,
            ends,
            link: None,
            is_link_ahead: false,
            is_relayed,
            found_here: None,
            options,
            terms,
            outbox,
            subscriptions: Vec::new(),
            former: VecDeque::new(),
            faults: mpsc::channel(1),
            batch: None,
            found: Vec::new(),
            arena: BytesMut::new(),
        }
    }

    /// Adds nothing to the outbox once it has returned. It may find that the client belongs elsewhere.
    pub(crate) async fn run(
        mut self,
        input: &mut Input,
        stopping: watch::Receiver<()>,
    ) -> Result<Option<Elsewhere>, ErrorFrame> {
        let broker = self.service.broker();
        self.attend(broker.cell_named(self.vhost()).or_else(|| broker.cell_named(DEFAULT_CELL)));
        if self.link.is_none() {
            // Operators must be able to see and close it, whichever host it has named.
            let (service, caller) = (&self.service, &self.terms.caller);
            self.attend(
                service.broker().cells().into_iter().find(|it| service.may_enter(caller, it)),
            );
        }
        let outcome = self.converse(input, stopping).await;
        self.end_subscriptions().await;
        if let Some(link) = self.link.take() {
            link.close().await;
        }
        outcome
    }

    async fn converse(
        &mut self,
        input: &mut Input,
        mut stopping: watch::Receiver<()>,
    ) -> Result<Option<Elsewhere>, ErrorFrame> {
        loop {
            let flow = self.act_on_all(input).await;
            // The frames before a bad one still count, and a fault among them came first.
            self.commit().await?;
            match &mut self.link {
                Some(link) if flow.is_ok() => link.submit().await?,
                _ => self.catch_up_with_link().await?,
            }
            if let ControlFlow::Break(elsewhere) = flow? {
                return Ok(elsewhere);
            }
            let (outbox, terms) = (&self.outbox, &self.terms);
            let reading = async {
                outbox.room(Kind::Replies).await;
                input.read_within(terms.patience).await
            };
            let is_open = tokio::select! {
                biased;
                _ = stopping.changed() => {
                    self.catch_up_with_link().await?;
                    Err(ErrorFrame::stopping())
                }
                () = terms.caller.revoked(|_| true) => {
                    Err(ErrorFrame::new("the user's access has been withdrawn; sign in again"))
                }
                Some(fault) = self.faults.1.recv() => Err(fault),
                is_open = reading => is_open,
            };
            if !is_open? {
                return Ok(None);
            }
        }
    }

    async fn act_on_all(
        &mut self,
        input: &mut Input,
    ) -> Result<ControlFlow<Option<Elsewhere>>, ErrorFrame> {
        while let Some(frame) = input.frame()? {
            let origin = FrameRef::of(&frame);
            let is_rabbitmqs = self.is_rabbitmqs(&frame);
            if (self.found_here.is_none() || !self.service.cluster().is_embedded())
                && let Some(elsewhere) =
                    self.locate(&frame, is_rabbitmqs).await.map_err(|it| origin.fault(it))?
            {
                return Ok(ControlFlow::Break(Some(elsewhere)));
            }
            Counted::of(frame.command).into_iter().for_each(|it| it.add(1));
            if is_rabbitmqs {
                if self.batch.is_some() {
                    self.commit().await?;
                }
                self.pass_to_link(&frame).map_err(|cause| origin.fault(cause))?;
                continue;
            }
            self.catch_up_with_link().await?;
            if matches!(frame.command, Command::Send | Command::Ack | Command::Nack) {
                let (cell, step) = self.step(&frame).await.map_err(|cause| origin.fault(cause))?;
                if self.batch.as_ref().is_some_and(|batch| batch.cell.id() != cell.id()) {
                    self.commit().await?;
                }
                let batch = self.batch.get_or_insert(Batch { cell, steps: Vec::new() });
                batch.steps.push((origin, step));
                continue;
            }
            self.commit().await?;
            self.act_alone(&frame, &origin).await.map_err(|cause| origin.fault(cause))?;
            if frame.command == Command::Disconnect {
                return Ok(ControlFlow::Break(None));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The first destination decides which node has the connection.
    async fn locate(
        &mut self,
        frame: &Frame,
        is_rabbitmqs: bool,
    ) -> Result<Option<Elsewhere>, Cause> {
        if !matches!(frame.command, Command::Send | Command::Subscribe) {
            return Ok(None);
        }
        let (name, id) = match is_rabbitmqs {
            true => (self.vhost(), None),
            false => Destination::of(frame, &self.options).map(|it| (it.queue, it.cell()))?,
        };
        if self.found_here.as_deref() == Some(name) || (id.is_none() && !is_rabbitmqs) {
            return Ok(None);
        }
        let (name, is_first) = (name.to_owned(), self.found_here.is_none());
        let owner = self
            .service
            .cluster()
            .owner_of(id.map_or(Key::Name(&name), Key::Id), self.is_relayed && is_first)
            .await?;
        self.found_here = Some(name);
        match owner {
            None => {
                self.attend(id.filter(|_| is_first).and_then(|id| self.service.broker().cell(id)));
                Ok(None)
            }
            Some(_) if !is_first => Err(ON_ANOTHER_NODE.into()),
            Some(owner) => {
                let mut said = std::mem::take(&mut self.terms.hello);
                frame.write(&mut said, self.terms.version);
                Ok(Some(Elsewhere { owner, said }))
            }
        }
    }

    async fn commit(&mut self) -> Result<(), ErrorFrame> {
        self.found.clear();
        self.arena = BytesMut::new();
        let Some(batch) = self.batch.take() else { return Ok(()) };
        let mut receipts = Vec::new();
        let outcome = batch.commit(&mut receipts, self.terms.version).await;
        self.outbox.push(Kind::Replies, receipts);
        outcome
    }

    async fn act_alone(&mut self, frame: &Frame, origin: &FrameRef) -> Result<(), Cause> {
        let mut wish = None;
        match frame.command {
            Command::Subscribe => wish = Some(self.wish(frame).await?),
            Command::Unsubscribe => self.unsubscribe(frame).await?,
            Command::Disconnect => self.end_subscriptions().await,
            Command::Connect | Command::Stomp => {
                return Err("the client is connected already; send CONNECT only once".into());
            }
            _ => return Err(NO_TRANSACTIONS.into()),
        }
        let mut receipt = Vec::new();
        origin.confirm(&mut receipt, self.terms.version);
        self.outbox.push(Kind::Replies, receipt);
        // Only now, so that no message overtakes the RECEIPT.
        if let Some(wish) = wish {
            let (caller, faults) = (self.terms.caller.clone(), self.faults.0.clone());
            self.subscriptions.push(wish.start(caller, self.outbox.clone(), faults));
        }
        Ok(())
    }
}
