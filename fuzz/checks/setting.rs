//! A value is refused, or is written so that it reads back the same. Arguments never panic.

use fanq_engine::{ExchangeFlags, QueueFlags, read_consumer, read_exchange, read_queue};
use fanq_filter::Syntax;
use fanq_message::Table;
use fanq_model::settings::{Notation, Rules, Settings};
use fanq_model::units::Moment;
use fanq_model::{
    ExchangeInfo, GroupSettings, QueueSettings, Timestamp, table_from_json, table_to_json,
};
use serde_json::Value as Json;

const RULES: Rules = Rules { oci_limits: false, syntax: Syntax::WIDEST };

/// The input is tried as typed text, as JSON, and as a table of arguments in JSON.
pub(crate) fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    _ = Moment::parse(&text).map(|moment| moment.at(Timestamp(1 << 40)));
    let json = serde_json::from_str(&text).unwrap_or(Json::Null);
    for given in [&Json::from(&*text), &json] {
        reads_back::<QueueSettings>(given);
        reads_back::<GroupSettings>(given);
        reads_back::<ExchangeInfo>(given);
    }
    let Some(Ok(bytes)) = json.as_object().map(table_from_json) else { return };
    let Ok(table) = Table::checked(&bytes) else { return };
    table_to_json(table);
    let flags = QueueFlags { durable: true, ..QueueFlags::default() };
    _ = read_queue("q".into(), flags, table, "/", RULES);
    _ = read_consumer("q", table, "/", RULES.syntax);
    for kind in ["topic", "x-delayed-message", "x-consistent-hash"] {
        _ = read_exchange(("e", kind), ExchangeFlags::default(), table, "/", RULES);
    }
}

fn reads_back<T: Settings>(given: &Json) {
    for row in T::TABLE {
        for notation in [Notation::Typed, Notation::Json, Notation::Argument] {
            let Ok(value) = row.read(given, notation, RULES) else { continue };
            let written = row.write_explicitly(&value, Notation::Typed);
            if !written.is_null() {
                assert_eq!(row.parse(&written, Notation::Typed).ok(), Some(value), "{}", row.name);
            }
        }
    }
}
