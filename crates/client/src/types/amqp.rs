//! What AMQP gives a message beyond its body and its attributes' texts, without loss.

use std::borrow::Cow;
use std::fmt;

use data_encoding::BASE64;
use fanq_message::{Properties, Property};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A string, or `{"base64": "…"}` for bytes that are not UTF-8.
#[derive(Clone, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"write a string, or {"base64": "..."}"#)]
pub enum ByteString {
    Text(String),
    Binary { base64: String },
}

impl ByteString {
    pub fn of(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::binary(bytes), |text| Self::Text(text.into()))
    }

    pub fn binary(bytes: &[u8]) -> Self {
        Self::Binary { base64: BASE64.encode(bytes) }
    }

    /// A refusal continues a sentence that begins with the field's name.
    pub fn bytes(&self) -> Result<Cow<'_, [u8]>, String> {
        match self {
            Self::Text(text) => Ok(text.as_bytes().into()),
            Self::Binary { base64 } => match BASE64.decode(base64.as_bytes()) {
                Ok(bytes) => Ok(bytes.into()),
                Err(cause) => Err(format!("is not padded base64: {cause}")),
            },
        }
    }

    /// As `bytes`, for what AMQP keeps in a short string.
    pub fn short_bytes(&self) -> Result<Cow<'_, [u8]>, String> {
        match self.bytes()? {
            bytes if bytes.len() <= u8::MAX.into() => Ok(bytes),
            bytes => Err(format!("must have at most 255 bytes, not {}", bytes.len())),
        }
    }
}

impl fmt::Display for ByteString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Binary { base64 } => write!(f, "(base64) {base64}"),
        }
    }
}

/// The AMQP type of an attribute, or of a part of one.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TypedValue {
    /// The items of an array have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<ByteString>,
    /// `text`, `bytes`, `bool`, `int8`, `uint8`, `int16`, `uint16`, `int32`, `uint32`, `int64`,
    /// `longlong`, `float32`, `float64`, `decimal`, `timestamp`, `array`, `table` or `void`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Absent for a void, and where the attribute's own text says it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<ExactValue>,
}

/// The parts of an array or a table, or else the value as a string, so that no tool rounds it.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(untagged, expecting = r#"write a string, {"base64": "..."}, or a list of typed values"#)]
pub enum ExactValue {
    #[schema(no_recursion)]
    Parts(Vec<TypedValue>),
    Whole(ByteString),
}

/// A property's value, to and from the bytes that are stored.
trait Stored: Sized {
    fn decode(bytes: &[u8]) -> Option<Self>;
    fn encode(&self) -> Result<Vec<u8>, String>;
}

impl Stored for ByteString {
    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(Self::of(bytes))
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        self.short_bytes().map(Cow::into_owned)
    }
}

impl Stored for u8 {
    fn decode(bytes: &[u8]) -> Option<Self> {
        bytes.first().copied()
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        Ok(vec![*self])
    }
}

impl Stored for u64 {
    fn decode(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self::from_be_bytes)
    }

    fn encode(&self) -> Result<Vec<u8>, String> {
        Ok(self.to_be_bytes().into())
    }
}

// utoipa would overlook a name that was captured as a `literal`.
macro_rules! properties {
    ($($field:ident: $kind:ident = $property:ident $json:tt $word:literal,)+) => {
        /// AMQP's basic properties, but for the headers, which are the attributes.
        #[derive(Clone, Default, PartialEq, Deserialize, Serialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct AmqpProperties {$(
            #[serde(rename = $json, skip_serializing_if = "Option::is_none")]
            pub $field: Option<$kind>,
        )+}

        impl AmqpProperties {
            pub fn of(stored: &Properties<'_>) -> Self {
                Self { $($field: stored.get(Property::$property).and_then(Stored::decode),)+ }
            }

            /// Those that are present, as they are stored. A refusal begins with the field's name.
            pub fn encode(&self) -> Result<Vec<(Property, Vec<u8>)>, String> {
                let mut all = Vec::new();
                $(if let Some(value) = &self.$field {
                    let bytes = value.encode().map_err(|why| format!("{} {why}", $json))?;
                    all.push((Property::$property, bytes));
                })+
                Ok(all)
            }

            /// Those that are present, as text, each under a name such as `content-type`.
            pub fn texts(&self) -> impl Iterator<Item = (&'static str, String)> {
                [$(self.$field.as_ref().map(|value| ($word, value.to_string())),)+].into_iter().flatten()
            }
        }
    };
}

properties! {
    content_type: ByteString = ContentType "contentType" "content-type",
    content_encoding: ByteString = ContentEncoding "contentEncoding" "content-encoding",
    delivery_mode: u8 = DeliveryMode "deliveryMode" "delivery-mode",
    priority: u8 = Priority "priority" "priority",
    correlation_id: ByteString = CorrelationId "correlationId" "correlation-id",
    reply_to: ByteString = ReplyTo "replyTo" "reply-to",
    expiration: ByteString = Expiration "expiration" "expiration",
    message_id: ByteString = MessageId "messageId" "message-id",
    timestamp: u64 = Timestamp "timestamp" "timestamp",
    kind: ByteString = Type "type" "type",
    user_id: ByteString = UserId "userId" "user-id",
    app_id: ByteString = AppId "appId" "app-id",
    cluster_id: ByteString = ClusterId "clusterId" "cluster-id",
}

impl AmqpProperties {
    /// What a message has that was sent without any.
    pub fn persistent() -> Self {
        Self { delivery_mode: Some(2), ..Self::default() }
    }
}
