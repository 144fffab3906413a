//! Every method, listed once. Reading and writing both follow from the list.

use fanq_message::{Malformed, Reader, Table};

use super::field::{Field, Long};
use super::frame::{FrameKind, write_frame};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MethodError {
    #[error("unknown method {method} of class {class}")]
    Unknown { class: u16, method: u16 },
    #[error("cannot decode the method: {cause}")]
    Malformed { method: Option<MethodId>, cause: Malformed },
}

/// An entry has the class and method numbers, the type of a leading reserved field, and then in
/// braces the plain fields, the flags in brackets, and a final table after a plus sign.
macro_rules! methods {
    ($(
        $name:ident($class:literal, $method:literal $(, $reserved:ty)?)
        $({ $($field:ident: $type:ty),* $([$($flag:ident),+] $(+ $table:ident)?)? })?;
    )+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method<'a> {
            $($name $({ $($field: $type,)* $($($flag: bool,)+ $($table: Table<'a>)?)? })?,)+
        }

        /// As a number: the class in the high half, the method in the low half.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum MethodId {
            $($name = $class << 16 | $method,)+
        }

        impl MethodId {
            #[inline]
            pub fn from_number(number: u32) -> Option<Self> {
                match (number >> 16, number & 0xFFFF) {
                    $(($class, $method) => Some(Self::$name),)+
                    _ => None,
                }
            }
        }

        impl<'a> Method<'a> {
            #[inline]
            pub fn id(&self) -> MethodId {
                match self {
                    $(Self::$name { .. } => MethodId::$name,)+
                }
            }

            fn read_fields(id: MethodId, mut from: Reader<'a>) -> Result<Self, Malformed> {
                let method = match id {
                    $(MethodId::$name => {
                        $(<$reserved>::read(&mut from)?;)?
                        $(
                            $(let $field = Field::read(&mut from)?;)*
                            $(
                                let [$($flag),+] = Field::read(&mut from)?;
                                $(let $table = Field::read(&mut from)?;)?
                            )?
                        )?
                        Self::$name $({ $($field,)* $($($flag,)+ $($table)?)? })?
                    })+
                };
                if from.0.is_empty() { Ok(method) } else { Err(Malformed::Trailing) }
            }

            fn write_fields(&self, out: &mut Vec<u8>) {
                match *self {
                    $(Self::$name $({ $($field,)* $($($flag,)+ $($table)?)? })? => {
                        $(Field::write(<$reserved>::default(), out);)?
                        $(
                            $(Field::write($field, out);)*
                            $(
                                Field::write([$($flag),+], out);
                                $(Field::write($table, out);)?
                            )?
                        )?
                    })+
                }
            }
        }
    };
}

methods! {
    ConnectionStart(10, 10) {
        major: u8, minor: u8, properties: Table<'a>, mechanisms: Long<'a>, locales: Long<'a>
    };
    ConnectionStartOk(10, 11) {
        properties: Table<'a>, mechanism: &'a str, response: Long<'a>, locale: &'a str
    };
    ConnectionSecure(10, 20) { challenge: Long<'a> };
    ConnectionSecureOk(10, 21) { response: Long<'a> };
    ConnectionTune(10, 30) { channel_max: u16, frame_max: u32, heartbeat: u16 };
    ConnectionTuneOk(10, 31) { channel_max: u16, frame_max: u32, heartbeat: u16 };
    ConnectionOpen(10, 40) { vhost: &'a str, capabilities: &'a [u8] [insist] };
    ConnectionOpenOk(10, 41, &[u8]);
    ConnectionClose(10, 50) { code: u16, text: &'a [u8], class: u16, method: u16 };
    ConnectionCloseOk(10, 51);
    ConnectionBlocked(10, 60) { reason: &'a str };
    ConnectionUnblocked(10, 61);
    ConnectionUpdateSecret(10, 70) { secret: Long<'a>, reason: &'a [u8] };
    ConnectionUpdateSecretOk(10, 71);

    ChannelOpen(20, 10, &[u8]);
    ChannelOpenOk(20, 11, Long);
    ChannelFlow(20, 20) { [active] };
    ChannelFlowOk(20, 21) { [active] };
    ChannelClose(20, 40) { code: u16, text: &'a [u8], class: u16, method: u16 };
    ChannelCloseOk(20, 41);

    AccessRequest(30, 10) { realm: &'a [u8] [exclusive, passive, active, write, read] };
    AccessRequestOk(30, 11) { ticket: u16 };

    ExchangeDeclare(40, 10, u16) {
        exchange: &'a str, kind: &'a str
        [passive, durable, auto_delete, internal, no_wait] + arguments
    };
    ExchangeDeclareOk(40, 11);
    ExchangeDelete(40, 20, u16) { exchange: &'a str [if_unused, no_wait] };
    ExchangeDeleteOk(40, 21);
    ExchangeBind(40, 30, u16) {
        destination: &'a str, source: &'a str, key: &'a str [no_wait] + arguments
    };
    ExchangeBindOk(40, 31);
    ExchangeUnbind(40, 40, u16) {
        destination: &'a str, source: &'a str, key: &'a str [no_wait] + arguments
    };
    ExchangeUnbindOk(40, 51);

    QueueDeclare(50, 10, u16) {
        queue: &'a str [passive, durable, exclusive, auto_delete, no_wait] + arguments
    };
    QueueDeclareOk(50, 11) { queue: &'a str, messages: u32, consumers: u32 };
    QueueBind(50, 20, u16) {
        queue: &'a str, exchange: &'a str, key: &'a str [no_wait] + arguments
    };
    QueueBindOk(50, 21);
    QueuePurge(50, 30, u16) { queue: &'a str [no_wait] };
    QueuePurgeOk(50, 31) { messages: u32 };
    QueueDelete(50, 40, u16) { queue: &'a str [if_unused, if_empty, no_wait] };
    QueueDeleteOk(50, 41) { messages: u32 };
    QueueUnbind(50, 50, u16) {
        queue: &'a str, exchange: &'a str, key: &'a str, arguments: Table<'a>
    };
    QueueUnbindOk(50, 51);

    BasicQos(60, 10) { size: u32, count: u16 [global] };
    BasicQosOk(60, 11);
    BasicConsume(60, 20, u16) {
        queue: &'a str, consumer: &'a str [no_local, no_ack, exclusive, no_wait] + arguments
    };
    BasicConsumeOk(60, 21) { consumer: &'a str };
    BasicCancel(60, 30) { consumer: &'a str [no_wait] };
    BasicCancelOk(60, 31) { consumer: &'a str };
    BasicPublish(60, 40, u16) { exchange: &'a str, key: &'a str [mandatory, immediate] };
    BasicReturn(60, 50) { code: u16, text: &'a [u8], exchange: &'a [u8], key: &'a [u8] };
    BasicDeliver(60, 60) {
        consumer: &'a str, tag: u64, redelivered: bool, exchange: &'a [u8], key: &'a [u8]
    };
    BasicGet(60, 70, u16) { queue: &'a str [no_ack] };
    BasicGetOk(60, 71) {
        tag: u64, redelivered: bool, exchange: &'a [u8], key: &'a [u8], remaining: u32
    };
    BasicGetEmpty(60, 72, &[u8]);
    BasicAck(60, 80) { tag: u64 [multiple] };
    BasicReject(60, 90) { tag: u64 [requeue] };
    BasicRecoverAsync(60, 100) { [requeue] };
    BasicRecover(60, 110) { [requeue] };
    BasicRecoverOk(60, 111);
    BasicNack(60, 120) { tag: u64 [multiple, requeue] };

    ConfirmSelect(85, 10) { [no_wait] };
    ConfirmSelectOk(85, 11);

    TxSelect(90, 10);
    TxSelectOk(90, 11);
    TxCommit(90, 20);
    TxCommitOk(90, 21);
    TxRollback(90, 30);
    TxRollbackOk(90, 31);
}

impl MethodId {
    /// The class and the method.
    pub fn numbers(self) -> (u16, u16) {
        ((self as u32 >> 16) as u16, self as u16)
    }
}

impl<'a> Method<'a> {
    /// Reads the payload of a method frame, and checks its tables and names.
    #[inline]
    pub fn parse(payload: &'a [u8]) -> Result<Self, MethodError> {
        let mut from = Reader(payload);
        let number = from.u32().map_err(|cause| MethodError::Malformed { method: None, cause })?;
        let unknown = MethodError::Unknown { class: (number >> 16) as u16, method: number as u16 };
        let id = MethodId::from_number(number).ok_or(unknown)?;
        Self::read_fields(id, from)
            .map_err(|cause| MethodError::Malformed { method: Some(id), cause })
    }

    /// Writes a whole frame.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, channel: u16) {
        write_frame(out, FrameKind::Method, channel, |out| {
            (self.id() as u32).write(out);
            self.write_fields(out);
        });
    }
}
