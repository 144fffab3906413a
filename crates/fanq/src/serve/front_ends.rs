//! Binds a listener for each protocol, and runs its front end until the server stops.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use fanq_access::Authenticator;
use fanq_cluster::Cluster;
use fanq_listen::{Listener, Secret};
use fanq_service::Service;
use tokio::sync::{Semaphore, watch};
use tracing::{info, warn};

use super::security::Security;
use super::{Settings, descriptors, listener};
use crate::signals::Stop;

/// `None` is a listener that is off.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub(super) http: Option<SocketAddr>,
    pub(super) amqp: Option<SocketAddr>,
    pub(super) stomp: Option<SocketAddr>,
}

impl Addresses {
    pub(super) fn resolve(settings: &Settings) -> Result<Self> {
        let may_be_public = settings.insecure.unwrap_or_default() || settings.access.is_some();
        Ok(Self {
            http: settings.http.resolve("--http", may_be_public)?,
            amqp: settings.amqp.resolve("--amqp", may_be_public)?,
            stomp: settings.stomp.resolve("--stomp", may_be_public)?,
        })
    }

    fn are_loopback(self) -> bool {
        [self.http, self.amqp, self.stomp]
            .iter()
            .flatten()
            .all(|it| it.ip().to_canonical().is_loopback())
    }
}

pub(super) struct FrontEnds {
    /// With the port that a 0 became.
    pub(super) addresses: Addresses,
    http: Option<Listener>,
    amqp: Option<Listener>,
    stomp: Option<Listener>,
    pub(super) descriptors: Arc<Semaphore>,
    authenticator: Authenticator,
    has_tls: bool,
}

impl FrontEnds {
    /// Call it inside the runtime.
    pub(super) fn bind(
        mut addresses: Addresses,
        security: &Security,
        secret: Option<&Secret>,
        settings: &Settings,
    ) -> Result<Self> {
        let descriptors = descriptors::for_connections();
        let bind = |flag, address: &mut Option<SocketAddr>| -> Result<_> {
            let Some(address) = address else { return Ok(None) };
            let socket = listener::bind(flag, *address)?;
            *address = socket.local_addr()?;
            Ok(Some(Listener {
                socket,
                tls: security.tls.clone(),
                max_connections: settings.max_connections,
                descriptors: Arc::clone(&descriptors),
                secret: secret.cloned(),
            }))
        };
        Ok(Self {
            http: bind("--http", &mut addresses.http)?,
            amqp: bind("--amqp", &mut addresses.amqp)?,
            stomp: bind("--stomp", &mut addresses.stomp)?,
            addresses,
            descriptors,
            authenticator: security.authenticator.clone(),
            has_tls: security.tls.is_some(),
        })
    }

    pub(super) fn announce(&self, data: &str) {
        let or_off =
            |address: Option<SocketAddr>| address.map_or("off".into(), |it| it.to_string());
        info!(
            http = %or_off(self.addresses.http),
            amqp = %or_off(self.addresses.amqp),
            stomp = %or_off(self.addresses.stomp),
            tls = self.has_tls,
            %data,
            version = %env!("CARGO_PKG_VERSION"),
            "serving"
        );
        if !self.authenticator.is_open() && !self.has_tls && !self.addresses.are_loopback() {
            warn!(
                "passwords and messages cross the network in the clear; add --tls-cert and --tls-key"
            );
        }
    }

    pub(super) async fn serve(
        self,
        mut stop: Stop,
        cluster: &Cluster,
        settings: &Settings,
    ) -> Result<()> {
        let Self { addresses, http, amqp, stomp, authenticator, has_tls, .. } = self;
        let (stopping, _) = watch::channel(());
        let [http_stop, amqp_stop, stomp_stop] = [(); 3].map(|()| {
            let mut stopping = stopping.subscribe();
            async move { _ = stopping.changed().await }
        });
        let signal = async {
            stop.requested().await;
            info!("stopping");
            cluster.hand_over().await;
            // Otherwise the HTTP server would wait for every long poll to run out.
            cluster.broker().begin_stop();
            stopping.send_replace(());
            Ok(())
        };
        let http = async {
            let Some(listener) = http else { return Ok(()) };
            let options = http_options(settings)?;
            let amqp_port = addresses.amqp.map(|address| address.port());
            let service = Service::new(cluster.clone(), settings.rules());
            let pages = fanq_console::pages(
                service.clone(),
                authenticator.clone(),
                fanq_console::Options { amqp_port, has_tls },
            );
            fanq_http::serve(listener, service, authenticator.clone(), options, pages, http_stop)
                .await
                .map_err(|cause| anyhow!("the HTTP server failed: {cause}"))
        };
        let amqp = async {
            if let Some(listener) = amqp {
                fanq_amqp::serve(
                    listener,
                    cluster.clone(),
                    authenticator.clone(),
                    amqp_options(settings)?,
                    amqp_stop,
                )
                .await;
            }
            Ok(())
        };
        let stomp = async {
            if let Some(listener) = stomp {
                let options = stomp_options(settings)?;
                fanq_stomp::serve(
                    listener,
                    cluster.clone(),
                    authenticator.clone(),
                    options,
                    stomp_stop,
                )
                .await;
            }
            Ok(())
        };
        tokio::try_join!(signal, http, amqp, stomp).map(drop)
    }
}

fn http_options(settings: &Settings) -> Result<fanq_http::Options> {
    Ok(fanq_http::Options {
        public_url: settings.public_url.clone(),
        insecure: settings.insecure.unwrap_or_default(),
        oci_limits: settings.oci_limits.unwrap_or_default(),
        max_batch_messages: settings.max_batch_messages,
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        max_requests_per_second: settings.max_requests_per_second.get(),
        max_bytes_per_second: settings.max_bytes_per_second.get(),
    })
}

fn stomp_options(settings: &Settings) -> Result<fanq_stomp::Options> {
    Ok(fanq_stomp::Options {
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        syntax: settings.rules().syntax,
        oci_limits: settings.oci_limits.unwrap_or_default(),
    })
}

fn amqp_options(settings: &Settings) -> Result<fanq_amqp::Options> {
    Ok(fanq_amqp::Options {
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        max_filter_chars: settings.max_filter_chars,
        oci_limits: settings.oci_limits.unwrap_or_default(),
    })
}
