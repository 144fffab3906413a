//! The method that answers each request.

use fanq_engine::Reply;

use crate::wire::{Method, MethodId};

/// `None` if the protocol has no answer to `asked`.
pub(super) fn method(asked: MethodId, reply: &Reply) -> Option<Method<'_>> {
    Some(match (asked, reply) {
        // Nobody asks for these two. The connection sends them round to keep them in order.
        (MethodId::ConnectionBlocked, Reply::Echo(reason)) => Method::ConnectionBlocked { reason },
        (MethodId::ConnectionUnblocked, _) => Method::ConnectionUnblocked,

        (MethodId::ConnectionUpdateSecret, _) => Method::ConnectionUpdateSecretOk,
        (MethodId::ChannelOpen, _) => Method::ChannelOpenOk,
        (MethodId::ChannelFlow, _) => Method::ChannelFlowOk { active: true },
        (MethodId::ChannelClose, _) => Method::ChannelCloseOk,
        (MethodId::AccessRequest, _) => Method::AccessRequestOk { ticket: 1 },
        (MethodId::ExchangeDeclare, _) => Method::ExchangeDeclareOk,
        (MethodId::ExchangeDelete, _) => Method::ExchangeDeleteOk,
        (MethodId::ExchangeBind, _) => Method::ExchangeBindOk,
        (MethodId::ExchangeUnbind, _) => Method::ExchangeUnbindOk,
        (MethodId::QueueDeclare, Reply::Queue { name, messages, consumers }) => {
            Method::QueueDeclareOk { queue: name, messages: *messages, consumers: *consumers }
        }
        (MethodId::QueueBind, _) => Method::QueueBindOk,
        (MethodId::QueueUnbind, _) => Method::QueueUnbindOk,
        (MethodId::QueuePurge, &Reply::Count(messages)) => Method::QueuePurgeOk { messages },
        (MethodId::QueueDelete, &Reply::Count(messages)) => Method::QueueDeleteOk { messages },
        (MethodId::BasicQos, _) => Method::BasicQosOk,
        (MethodId::BasicConsume, Reply::Consumer(consumer)) => Method::BasicConsumeOk { consumer },
        (MethodId::BasicCancel, Reply::Consumer(consumer)) => Method::BasicCancelOk { consumer },
        (MethodId::BasicGet, Reply::Empty) => Method::BasicGetEmpty,
        (MethodId::BasicRecover, _) => Method::BasicRecoverOk,
        (MethodId::ConfirmSelect, _) => Method::ConfirmSelectOk,
        (MethodId::TxSelect, _) => Method::TxSelectOk,
        (MethodId::TxCommit, _) => Method::TxCommitOk,
        (MethodId::TxRollback, _) => Method::TxRollbackOk,
        _ => return None,
    })
}
