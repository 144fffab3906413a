//! The request that each method of an open channel stands for.

use fanq_engine::{
    Consume, ExchangeFlags, Fault, FaultKind, QosScope, QueueFlags, REPLY_TO, Request, Verdict,
    read_consumer, read_exchange, read_queue,
};
use fanq_message::Table;
use fanq_model::Bind;

use super::names::{cleaned, made_up};
use super::{Context, Refusal};
use crate::close::Code;
use crate::wire::Method;

/// Gives the request, and whether the client wants no reply.
#[inline]
pub(super) fn translate(
    method: Method<'_>,
    reply_address: &mut Option<String>,
    context: &Context,
) -> Result<(Request, bool), Refusal> {
    let settle = |tag, multiple, verdict| Ok((Request::Settle { tag, multiple, verdict }, false));
    let refused = |requeue| if requeue { Verdict::Requeue } else { Verdict::Reject };
    match method {
        Method::BasicAck { tag, multiple } => settle(tag, multiple, Verdict::Ack),
        Method::BasicNack { tag, multiple, requeue } => settle(tag, multiple, refused(requeue)),
        Method::BasicReject { tag, requeue } => settle(tag, false, refused(requeue)),
        _ => translate_rare(method, reply_address, context),
    }
}

fn translate_rare(
    method: Method<'_>,
    reply_address: &mut Option<String>,
    context: &Context,
) -> Result<(Request, bool), Refusal> {
    let (vhost, rules) = (&context.terms.vhost, context.options.rules());
    let close = |code: Code, detail: &str| Err(code.because(detail).at(method.id()).into());
    Ok(match method {
        Method::ChannelOpen => return close(Code::ChannelError, "second 'channel.open' seen"),
        Method::ChannelFlow { active: false } => {
            return close(Code::NotImplemented, "active=false");
        }
        Method::ChannelFlow { .. } | Method::AccessRequest { .. } => (Request::Ping, false),

        Method::ExchangeDeclare { exchange, passive: true, no_wait, .. } => {
            (Request::InspectExchange(cleaned(exchange)), no_wait)
        }
        Method::ExchangeDeclare {
            exchange,
            kind,
            durable,
            auto_delete,
            internal,
            no_wait,
            arguments,
            ..
        } => {
            let flags = ExchangeFlags { durable, auto_delete, internal };
            let info = read_exchange((&cleaned(exchange), kind), flags, arguments, vhost, rules)?;
            (Request::DeclareExchange(Box::new(info)), no_wait)
        }
        Method::ExchangeDelete { exchange, if_unused, no_wait } => {
            (Request::DeleteExchange { exchange: cleaned(exchange), if_unused }, no_wait)
        }
        Method::ExchangeBind { destination, source, key, no_wait, arguments } => {
            (Request::Bind(binding(source, destination, true, key, arguments)), no_wait)
        }
        Method::ExchangeUnbind { destination, source, key, no_wait, arguments } => {
            (Request::Unbind(binding(source, destination, true, key, arguments)), no_wait)
        }

        Method::QueueDeclare { queue, passive: true, no_wait, .. } => {
            let name = cleaned(queue);
            // Only here does the empty name not mean the queue that was declared last.
            if name.is_empty() {
                let detail = format!("no queue '' in vhost '{vhost}'");
                return Err(Fault { kind: FaultKind::NotFound, detail }.into());
            }
            (Request::InspectQueue(name), no_wait)
        }
        Method::QueueDeclare {
            queue, durable, exclusive, auto_delete, no_wait, arguments, ..
        } => {
            let name = cleaned(queue);
            let flags = QueueFlags {
                durable,
                exclusive,
                auto_delete,
                name_is_server_made: name.is_empty(),
            };
            let name = if name.is_empty() { made_up("amq.gen-")? } else { name };
            let declare = read_queue(name, flags, arguments, vhost, rules)?;
            (Request::DeclareQueue(Box::new(declare)), no_wait)
        }
        Method::QueueBind { queue, exchange, key, no_wait, arguments } => {
            (Request::Bind(binding(exchange, queue, false, key, arguments)), no_wait)
        }
        Method::QueueUnbind { queue, exchange, key, arguments } => {
            (Request::Unbind(binding(exchange, queue, false, key, arguments)), false)
        }
        Method::QueuePurge { queue, no_wait } => (Request::PurgeQueue(cleaned(queue)), no_wait),
        Method::QueueDelete { queue, if_unused, if_empty, no_wait } => {
            (Request::DeleteQueue { queue: cleaned(queue), if_unused, if_empty }, no_wait)
        }

        Method::BasicQos { size: 0, count, global } => {
            let scope = match (global, context.terms.changes_running_qos) {
                (true, _) => QosScope::Shared,
                (false, true) => QosScope::AllConsumers,
                (false, false) => QosScope::LaterConsumers,
            };
            (Request::Qos { count, scope }, false)
        }
        Method::BasicQos { size, .. } => {
            return close(Code::NotImplemented, &format!("prefetch_size!=0 ({size})"));
        }
        Method::BasicConsume { queue, consumer, no_ack, exclusive, no_wait, arguments, .. } => {
            let (queue, tag_is_server_made) = (cleaned(queue), consumer.is_empty());
            let mut consume = Consume {
                tag: if tag_is_server_made { made_up("amq.ctag-")? } else { consumer.into() },
                tag_is_server_made,
                no_ack,
                exclusive,
                ..read_consumer(&queue, arguments, vhost, rules.syntax)?
            };
            if queue == REPLY_TO {
                consume.reply_address = Some(made_up(&format!("{REPLY_TO}."))?);
                reply_address.clone_from(&consume.reply_address);
            }
            (Request::Consume(Box::new(consume)), no_wait)
        }
        Method::BasicCancel { consumer, no_wait } => (Request::Cancel(consumer.into()), no_wait),
        Method::BasicGet { queue, no_ack } => {
            (Request::Get { queue: cleaned(queue), no_ack }, false)
        }
        Method::BasicRecover { requeue: true } => (Request::Recover, false),
        Method::BasicRecoverAsync { requeue: true } => (Request::Recover, true),
        Method::BasicRecover { .. } | Method::BasicRecoverAsync { .. } => {
            return close(Code::NotImplemented, "requeue=false");
        }

        Method::ConfirmSelect { no_wait } => (Request::SelectConfirms, no_wait),
        Method::TxSelect => (Request::SelectTransactions, false),
        Method::TxCommit => (Request::Commit, false),
        Method::TxRollback => (Request::Rollback, false),
        _ => return close(Code::CommandInvalid, "unimplemented method"),
    })
}

fn binding(
    source: &str,
    destination: &str,
    to_exchange: bool,
    key: &str,
    arguments: Table<'_>,
) -> Box<Bind> {
    Box::new(Bind {
        source: cleaned(source),
        destination: cleaned(destination),
        to_exchange,
        key: key.into(),
        arguments: arguments.0.into(),
    })
}
