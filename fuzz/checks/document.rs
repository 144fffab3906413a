//! A topology file, the stored users or a database's URL is read or refused. No password is shown.

use fanq_access::read_accounts;
use fanq_broker::Config;
use fanq_filter::Syntax;
use fanq_model::settings::Rules;
use fanq_postgres::DatabaseUrl;
use fanq_topology::Topology;

const PASSWORD: &str = "hunter2hunter2";

/// The first byte says what follows.
pub(crate) fn check(input: &[u8]) {
    let Some((kind, rest)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(rest);
    match kind {
        b't' => {
            let rules = Rules { oci_limits: false, syntax: Syntax::WIDEST };
            _ = Topology::read(&text, &Config::default(), rules).map_err(|it| it.to_string());
        }
        b'u' => _ = read_accounts(&text),
        b'p' if !text.contains(&PASSWORD[..6]) => {
            let shown = match DatabaseUrl::stored(&format!("postgres://ann:{PASSWORD}@{text}")) {
                Ok(url) => url.to_string(),
                Err(error) => error.to_string(),
            };
            assert!(!shown.contains(PASSWORD), "{shown}");
        }
        _ => {}
    }
}
