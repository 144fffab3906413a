//! What an AMQP client can do, for a caller that makes one request. It has the rules and the
//! permissions of AMQP, and refusals in RabbitMQ's words.

use bytes::BytesMut;
use fanq_access::{Caller, Tag};
use fanq_broker::{Cell, Client, NoticeReceiver, Unavailable};
use fanq_engine::{
    Call, DeclareQueue, Delivered, Fault, FaultKind, Message, Notice, Origin, Profile, Publish,
    Recipient, Refusal, Reply, Request, Verdict, check_name, read_publish,
};
use fanq_message::{Payload, Properties, Property};
use fanq_model::{Bind, ExchangeInfo};

use crate::change::log_change;
use crate::{Effect, Error, ErrorKind, Result, Service};

const NUMBER: u16 = 1;
/// A take ends once it has this much.
const MAX_TAKEN_BYTES: usize = 16 << 20;

pub struct Session {
    cell: Cell,
    user: Option<String>,
    client: Client,
    receiver: NoticeReceiver,
}

pub struct Taken {
    pub payload: Payload<Vec<u8>>,
    pub is_redelivered: bool,
    /// How many waited behind it.
    pub remaining: u32,
}

/// All that the engine said to some calls.
#[derive(Default)]
struct Heard {
    reply: Option<Reply>,
    delivery: Option<(Delivered, Payload<Vec<u8>>)>,
    is_returned: bool,
    is_refused: bool,
}

/// A message for an exchange, from a protocol other than AMQP.
pub struct Outgoing<'a> {
    pub exchange: &'a str,
    pub key: &'a str,
    /// The headers among them are a checked table.
    pub properties: &'a [(Property, Vec<u8>)],
    pub body: &'a [u8],
}

impl Service {
    /// `user` is the caller's name, or the one that they give where nobody signs in.
    pub fn draft(
        &self,
        caller: &Caller,
        user: &str,
        Outgoing { exchange, key, properties: given, body }: Outgoing<'_>,
        arena: &mut BytesMut,
    ) -> Result<Publish, Fault> {
        check_name("an exchange's name", exchange)?;
        check_name("a routing key", key)?;
        let most = self.broker().config().limits.max_message_bytes;
        if body.len() > most as usize {
            let detail =
                format!("message size {} is larger than configured max size {most}", body.len());
            return Err(Fault { kind: FaultKind::PreconditionFailed, detail });
        }
        let mut properties = Properties::default();
        given.iter().for_each(|(property, bytes)| properties.set(*property, Some(bytes)));
        let message =
            Message { exchange, key, mandatory: false, properties: &properties.to_vec(), body };
        let is_claiming =
            properties.get(Property::UserId).is_some() && !caller.has(Tag::Impersonator);
        read_publish(message, properties, (is_claiming.then_some(user), None), arena)
    }

    pub async fn session(&self, caller: &Caller, cell: &Cell) -> Result<Session> {
        let user = caller.name().map(str::to_owned);
        if !caller.enter(self.broker(), cell) {
            let detail = format!(
                "access to vhost '{}' refused for user '{}'",
                cell.name(),
                user.unwrap_or_default()
            );
            return Err(Error::Fault(Fault { kind: FaultKind::NotAllowed, detail }));
        }
        let (client, receiver) = cell.connect(Profile {
            user: user.clone().unwrap_or_default(),
            is_brief: true,
            ..Profile::default()
        })?;
        client.submit(vec![Call::unanswered(NUMBER, Request::Open)]).await?;
        Ok(Session { cell: cell.clone(), user, client, receiver })
    }
}

impl Session {
    async fn call(&mut self, request: Request) -> Result<Heard> {
        let call = |origin, request| Call {
            session: NUMBER,
            origin: Origin(origin),
            no_wait: false,
            request,
        };
        // The echo ends the answer, whatever notices the request brings.
        self.client.submit(vec![call(1, request), call(2, Request::Echo(""))]).await?;
        let (mut heard, mut fault) = (Heard::default(), None);
        loop {
            let batch = self.receiver.recv().await.ok_or(Unavailable)?;
            let opened = self.receiver.open(batch).await.ok_or(Unavailable)?;
            let mut payloads = opened.payloads.iter();
            for (_, notice) in opened.notices {
                match notice {
                    Notice::Replied(Origin(2), _) => return fault.map_or(Ok(heard), Err),
                    Notice::Replied(_, reply) => heard.reply = Some(reply),
                    Notice::Failed(_, failure) => fault = Some(failure.into()),
                    Notice::Returned(_) => heard.is_returned = true,
                    Notice::Confirmed { accepted, .. } => heard.is_refused |= !accepted,
                    Notice::Delivered(delivered) => {
                        let payload = payloads.next().expect("a payload for each delivery");
                        let copy =
                            payload.map_err(|it| Refusal::Unreadable(it.why))?.as_bytes().to_vec();
                        heard.delivery = Some((
                            delivered,
                            Payload::trusted(copy).expect("it was just read as one"),
                        ));
                    }
                    _ => {}
                }
            }
        }
    }

    async fn change(&mut self, operation: &str, name: &str, request: Request) -> Result<()> {
        self.call(request).await?;
        log_change(self.user.as_deref(), operation, self.cell.name(), Some(name));
        Ok(())
    }

    pub async fn has_queue(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        Ok(self.cell.run(move |engine| !engine.queue_statuses(Some(&name)).is_empty()).await?)
    }

    pub async fn has_exchange(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        Ok(self.cell.run(move |engine| name.is_empty() || engine.exchange(&name).is_some()).await?)
    }

    async fn declare(
        &mut self,
        exists: bool,
        operation: &str,
        name: &str,
        request: Request,
    ) -> Result<Effect> {
        match exists {
            true => self.call(request).await.map(|_| Effect::Unchanged),
            false => self.change(operation, name, request).await.map(|()| Effect::Created),
        }
    }

    pub async fn declare_queue(&mut self, declare: DeclareQueue) -> Result<Effect> {
        let (exists, name) = (self.has_queue(&declare.name).await?, declare.name.clone());
        self.declare(exists, "CREATE_QUEUE", &name, Request::DeclareQueue(declare.into())).await
    }

    pub async fn declare_exchange(&mut self, info: ExchangeInfo) -> Result<Effect> {
        let (exists, name) = (self.has_exchange(&info.name).await?, info.name.clone());
        self.declare(exists, "CREATE_EXCHANGE", &name, Request::DeclareExchange(info.into())).await
    }

    pub async fn delete_queue(
        &mut self,
        name: &str,
        if_unused: bool,
        if_empty: bool,
    ) -> Result<()> {
        self.change(
            "DELETE_QUEUE",
            name,
            Request::DeleteQueue { queue: name.into(), if_unused, if_empty },
        )
        .await
    }

    pub async fn purge(&mut self, name: &str) -> Result<()> {
        self.change("PURGE_QUEUE", name, Request::PurgeQueue(name.into())).await
    }

    pub async fn delete_exchange(&mut self, name: &str, if_unused: bool) -> Result<()> {
        self.change(
            "DELETE_EXCHANGE",
            name,
            Request::DeleteExchange { exchange: name.into(), if_unused },
        )
        .await
    }

    pub async fn set_binding(&mut self, bind: Bind, is_bound: bool) -> Result<()> {
        let name = format!("{} -> {}", bind.source, bind.destination);
        match is_bound {
            true => self.change("CREATE_BINDING", &name, Request::Bind(bind.into())).await,
            false => self.change("DELETE_BINDING", &name, Request::Unbind(bind.into())).await,
        }
    }

    /// Says whether the message reached a queue. It is durable by then.
    pub async fn publish(&mut self, publish: Publish) -> Result<bool> {
        if self.client.is_blocked() {
            return Err(Refusal::DiskFull.into());
        }
        self.call(Request::SelectConfirms).await?;
        let heard = self.call(Request::Publish(Publish { mandatory: true, ..publish })).await?;
        if heard.is_refused {
            return Err(ErrorKind::Full.because("Unable to publish message. Check queue limits."));
        }
        Ok(!heard.is_returned)
    }

    /// Up to `count` of the messages that a consumer would get next. Without a verdict they stay where
    /// they are, and the look counts as no delivery.
    pub async fn take(
        mut self,
        queue: &str,
        count: u64,
        verdict: Option<Verdict>,
    ) -> Result<Vec<Taken>> {
        let (mut taken, mut bytes, mut last_tag) = (Vec::new(), 0, 0);
        while (taken.len() as u64) < count && bytes < MAX_TAKEN_BYTES {
            let heard = self.call(Request::Get { queue: queue.into(), no_ack: false }).await?;
            let Some((
                Delivered { to: Recipient::Get { remaining, .. }, tag, redelivered, .. },
                payload,
            )) = heard.delivery
            else {
                break;
            };
            (bytes, last_tag) = (bytes + payload.as_bytes().len() + size_of::<Taken>(), tag);
            taken.push(Taken { payload, is_redelivered: redelivered, remaining });
        }
        if let Some(verdict) = verdict.filter(|_| last_tag > 0) {
            self.client.note_handed_over(last_tag);
            self.call(Request::Settle { tag: last_tag, multiple: true, verdict }).await?;
            self.call(Request::Sync).await?;
        }
        Ok(taken)
    }
}
