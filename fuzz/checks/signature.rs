//! No request passes a gate that knows no key, and the refusal is in printable words.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use fanq_access::{Authenticator, Rules, SignedRequest};

static AUTHENTICATOR: LazyLock<Authenticator> =
    LazyLock::new(|| Authenticator::guarded(Rules::parse(Path::new("access.toml"), "").unwrap()));

/// The input's lines are the method, `Authorization`, and then headers as `name:value`.
pub(crate) fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut lines = text.split('\n');
    let (method, authorization) = (lines.next().unwrap_or(""), lines.next().unwrap_or(""));
    let headers: Vec<_> = lines.filter_map(|line| line.split_once(':')).collect();
    let header = |name: &str| headers.iter().find(|it| it.0 == name).map(|it| it.1.as_bytes());
    let now = UNIX_EPOCH + Duration::from_secs(1_770_327_100);
    let request = SignedRequest { method, target: "/", authorization, header: &header, now };
    let refusal = AUTHENTICATOR.verify(&request, Ipv4Addr::LOCALHOST.into()).unwrap_err();
    assert!(!refusal.to_string().contains(char::is_control));
}
