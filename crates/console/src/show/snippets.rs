//! Programs to paste that reach one queue. A name appears only as a quoted literal.
//!
//! Invariant: a snippet takes no message but the one that it has sent, which it marks anew each time.

use std::net::{IpAddr, SocketAddr};

use askama::Template;
use axum::http::Uri;
use fanq_access::Operation as Need;
use fanq_model::text::shell_word;
use serde_json::Value;

use crate::request::PageRequest;
use crate::scene::Scene;

pub(crate) struct Snippet {
    pub(crate) title: &'static str,
    pub(crate) code: String,
}

/// How the visitor's own programs reach this server.
pub(crate) struct Way<'a> {
    pub(crate) endpoint: &'a str,
    user: Option<&'a str>,
    amqp: &'a [(SocketAddr, bool)],
}

/// A JSON string is also a Python one.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

#[derive(Template)]
#[template(path = "snippets/shell.txt")]
struct Shell<'a> {
    opening: String,
    ocid: &'a str,
    sends: bool,
    receives: bool,
    /// A group to look into, for a visitor who may not send.
    group: Option<String>,
}

#[derive(Template)]
#[template(path = "snippets/sdk.txt")]
struct Sdk<'a> {
    way: &'a Way<'a>,
    ocid: &'a str,
    receives: bool,
}

#[derive(Template)]
#[template(path = "snippets/pika.txt")]
struct Pika<'a> {
    way: &'a Way<'a>,
    scene: &'a Scene,
    host: String,
    port: u16,
    /// The name that the certificate is for, if there is TLS.
    certified: Option<String>,
    is_local_only: bool,
    receives: bool,
}

impl<'a> Way<'a> {
    pub(crate) fn of(visit: &'a PageRequest) -> Self {
        let endpoint = visit.head.extensions.get::<fanq_http::Endpoint>().map_or("", |it| &it.0);
        Self { endpoint, user: visit.caller.name(), amqp: &visit.console.options.amqp }
    }

    fn has_tls(&self) -> bool {
        self.endpoint.starts_with("https:")
    }

    fn shell_opening(&self) -> String {
        let lines = [
            Some(format!("export FANQ_URL={}\n", shell_word(self.endpoint))),
            self.user.map(|user| {
                format!("# The password comes from $FANQ_PASSWORD, or is asked for.\nexport FANQ_USER={}\n", shell_word(user))
            }),
            self.has_tls().then(|| "# For a private certificate authority, set FANQ_CA_FILE.\n".into()),
        ];
        lines.into_iter().flatten().collect()
    }

    /// Each runs only if the one before has, so that a queue of that name which exists is left alone.
    pub(crate) fn first_commands(&self) -> String {
        let commands = [
            "fanq queue create billing",
            r#"fanq group create billing exec --filter ':team = "exec"'"#,
            "fanq send billing 'taxi, $40' -a team=exec",
            "fanq receive billing --group exec",
        ];
        self.shell_opening() + &commands.join(" &&\n")
    }

    fn pika(&'a self, scene: &'a Scene, receives: bool) -> Option<Pika<'a>> {
        let uri = self.endpoint.parse::<Uri>().unwrap_or_default();
        let name = uri.host().unwrap_or("localhost").trim_matches(['[', ']']);
        let is_local = name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        // The visitor's way to the console is the best guess at a way to AMQP.
        let rank = |(socket, has_tls): &&(SocketAddr, bool)| {
            (!is_local && socket.ip().is_loopback(), *has_tls != self.has_tls())
        };
        let &(socket, has_tls) = self.amqp.iter().min_by_key(rank)?;
        let is_local_only = !is_local && socket.ip().is_loopback();
        let host = if socket.ip().is_loopback() { socket.ip().to_string() } else { name.into() };
        // A consumer would delete such a queue when it leaves, or take its one active place.
        let declaration = &scene.queue.info.settings.declaration;
        let receives = receives
            && !declaration.auto_delete
            && declaration.single_active_consumer != Some(true);
        let certified = has_tls.then(|| name.into());
        Some(Pika {
            way: self,
            scene,
            host,
            port: socket.port(),
            certified,
            is_local_only,
            receives,
        })
    }

    /// Only those that the visitor may run.
    pub(crate) fn snippets(&self, scene: &Scene) -> Vec<Snippet> {
        let (queue, primary, sends) = (&scene.queue, scene.group(), scene.may(Need::PutMessages));
        let receives = scene.may_on(Need::GetMessages, primary)
            && primary.settings.enabled
            && !primary.settings.paused
            && !queue.info.settings.declaration.exclusive;
        let group = scene.groups_allowing(Need::PeekMessages).next().map(|it| queue.ocid_of(it));
        let shell =
            Shell { opening: self.shell_opening(), ocid: &queue.ocid, sends, receives, group };
        let all = [
            ("Command line", (sends || shell.group.is_some()).then(|| shell.render())),
            (
                "OCI SDK for Python",
                sends.then(|| Sdk { way: self, ocid: &queue.ocid, receives }.render()),
            ),
            ("pika", self.pika(scene, receives).filter(|_| sends).map(|pika| pika.render())),
        ];
        let snippet = |(title, code): (_, Option<askama::Result<String>>)| {
            Some(Snippet { title, code: code?.ok()?.trim_end().into() })
        };
        all.into_iter().filter_map(snippet).collect()
    }
}
