//! Settings as the members of a JSON object, described by their table.

use fanq_model::settings::{InOci, Kind, Notation, Patch, Setting, Settings, Value};
use fanq_model::{ExchangeInfo, GroupSettings, QueueSettings};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

macro_rules! fields {
    ($($name:ident: $settings:ty),+) => {$(
        /// In a request, what is absent or null stays, and `false` takes a setting's value away.
        #[derive(Clone, Default, Deserialize, Serialize)]
        #[serde(transparent)]
        pub struct $name(pub Map<String, Json>);

        impl $name {
            /// The rows that `is_shown` picks.
            pub fn of(settings: &$settings, is_shown: impl Fn(&Setting<$settings>) -> bool) -> Self {
                Self(show(settings, is_shown))
            }

            /// For a name that is written in the code.
            pub fn get(&self, name: &str) -> Value {
                read(<$settings>::setting(name), &self.0)
            }

            /// As a person would type it.
            pub fn spell(&self, name: &str) -> String {
                <$settings>::setting(name).spell(&self.get(name))
            }
        }

        impl From<&Patch<$settings>> for $name {
            fn from(patch: &Patch<$settings>) -> Self {
                Self(patch.iter().map(|(row, value)| (row.json.into(), row.write_explicitly(value, Notation::Json))).collect())
            }
        }

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                describe::<$settings>()
            }
        }

        impl ToSchema for $name {}
    )+};
}

fields!(QueueFields: QueueSettings, GroupFields: GroupSettings, ExchangeFields: ExchangeInfo);

/// OCI's own settings show as OCI's clients expect: retention for ever as 0, and no key or no
/// maximum of a group's own not at all.
fn show<T: Settings>(settings: &T, is_shown: impl Fn(&Setting<T>) -> bool) -> Map<String, Json> {
    let member = |row: &Setting<T>| match row.write(&row.get(settings), Notation::Json) {
        Json::Null if row.name == "retention" => Some((row.json.into(), 0.into())),
        Json::Null if row.in_oci == InOci::TakenAndShown => None,
        key if key == "" && matches!(row.kind, Kind::EncryptionKey) => None,
        json => Some((row.json.into(), json)),
    };
    T::TABLE.iter().filter(|row| is_shown(row)).filter_map(member).collect()
}

fn read<T>(row: &Setting<T>, members: &Map<String, Json>) -> Value {
    let shown = members.get(row.json).filter(|json| row.name != "retention" || **json != 0);
    shown.and_then(|json| row.parse(json, Notation::Json).ok()).unwrap_or(Value::Unset)
}

fn describe<T: Settings>() -> RefOr<Schema> {
    let property = |object: ObjectBuilder, row: &Setting<T>| {
        let (kind, choices) = match row.kind {
            Kind::Flag => (Type::Boolean, String::new()),
            Kind::Count(_) | Kind::Size | Kind::Seconds(_) | Kind::Window(_) | Kind::Millis(_) => {
                (Type::Integer, String::new())
            }
            Kind::Backoff => {
                (Type::Object, "; here with leastInMilliseconds and mostInMilliseconds".into())
            }
            Kind::FreeformTags | Kind::DefinedTags => (Type::Object, String::new()),
            Kind::Choice(names) => (Type::String, format!(": {}", names.join(", "))),
            _ => (Type::String, String::new()),
        };
        let unset = (row.unset.is_some() && kind != Type::Boolean).then_some(Type::Boolean);
        let kinds = SchemaType::from_iter([kind, Type::Null].into_iter().chain(unset));
        let help = format!(
            "{}{choices}{}",
            row.help,
            if row.is_fixed { ". Fixed at creation" } else { "" }
        );
        object.property(row.json, ObjectBuilder::new().schema_type(kinds).description(Some(help)))
    };
    T::TABLE.iter().fold(ObjectBuilder::new(), property).into()
}
