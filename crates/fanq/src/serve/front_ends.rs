//! Binds a listener for each protocol, and runs its front end until the server stops.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use fanq_access::Authenticator;
use fanq_cluster::Protocol::{self, Amqp, Http, Stomp};
use fanq_http::{Host, Listening};
use fanq_listen::{Listener, Secret};
use fanq_service::Service;
use tokio::sync::{Semaphore, watch};
use tracing::{info, warn};

use super::listener::Address;
use super::security::Security;
use super::{Settings, descriptors, listener, memory};
use crate::signals::Stop;

/// A protocol without any is off.
#[derive(Clone)]
pub(super) struct Addresses([Vec<Address>; 3]);

impl Addresses {
    pub(super) fn resolve(settings: &Settings) -> Result<Self> {
        let may_be_public = settings.insecure.unwrap_or_default() || settings.access.is_some();
        let resolve = |protocol: Protocol, given| {
            listener::resolve(protocol.key(), given, may_be_public, settings.tls_cert.is_some())
        };
        Ok(Self([
            resolve(Http, &settings.http)?,
            resolve(Amqp, &settings.amqp)?,
            resolve(Stomp, &settings.stomp)?,
        ]))
    }

    pub(super) fn of(&self, protocol: Protocol) -> &[Address] {
        &self.0[protocol as usize]
    }

    pub(super) fn first(&self, protocol: Protocol) -> Option<SocketAddr> {
        self.of(protocol).first().map(|it| it.socket)
    }
}

pub(super) struct FrontEnds {
    /// With the port that a 0 became.
    pub(super) addresses: Addresses,
    listeners: [Option<Listener>; 3],
    pub(super) descriptors: Arc<Semaphore>,
    authenticator: Authenticator,
    started: SystemTime,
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
        let mut bind = |protocol: Protocol| -> Result<_> {
            let mut sockets = Vec::new();
            for address in &mut addresses.0[protocol as usize] {
                let socket = listener::bind(&format!("--{}", protocol.key()), address.socket)?;
                address.socket = socket.local_addr()?;
                sockets.push((socket, security.tls.clone().filter(|_| address.has_tls)));
            }
            Ok((!sockets.is_empty()).then(|| Listener {
                sockets,
                census: Arc::default(),
                max_connections: settings.max_connections,
                descriptors: Arc::clone(&descriptors),
                secret: secret.cloned(),
            }))
        };
        let (listeners, authenticator) =
            ([bind(Http)?, bind(Amqp)?, bind(Stomp)?], security.authenticator.clone());
        Ok(Self { addresses, listeners, descriptors, authenticator, started: SystemTime::now() })
    }

    pub(super) fn announce(&self, data: &str) {
        let or_off = |protocol| match self.addresses.of(protocol) {
            [] => "off".into(),
            all => Vec::from_iter(all.iter().map(|it| it.socket.to_string())).join(","),
        };
        let all = || self.addresses.0.iter().flatten();
        info!(
            http = %or_off(Http),
            amqp = %or_off(Amqp),
            stomp = %or_off(Stomp),
            tls = all().any(|it| it.has_tls),
            %data,
            version = %env!("CARGO_PKG_VERSION"),
            "serving"
        );
        if !self.authenticator.is_open()
            && all().any(|it| !it.has_tls && !it.socket.ip().to_canonical().is_loopback())
        {
            warn!(
                "passwords and messages cross the network in the clear; add --tls-cert and --tls-key"
            );
        }
    }

    fn host(&self) -> Host {
        let listening = |(protocol, listener): (Protocol, &Option<Listener>)| {
            Some(Listening {
                protocol: protocol.key(),
                addresses: self
                    .addresses
                    .of(protocol)
                    .iter()
                    .map(|it| (it.socket, it.has_tls))
                    .collect(),
                census: Arc::clone(&listener.as_ref()?.census),
            })
        };
        Host {
            listeners: Protocol::ALL
                .into_iter()
                .zip(&self.listeners)
                .filter_map(listening)
                .collect(),
            started: self.started,
            memory_bytes: memory::available(),
            stomp_frames: Box::new(fanq_stomp::frame_counts),
        }
    }

    pub(super) async fn serve(
        self,
        mut stop: Stop,
        service: &Service,
        settings: &Settings,
    ) -> Result<()> {
        let (host, cluster) = (self.host(), service.cluster());
        let Self { addresses, listeners: [http, amqp, stomp], authenticator, .. } = self;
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
            let amqp = addresses.of(Amqp).iter().map(|it| (it.socket, it.has_tls)).collect();
            let pages = fanq_console::pages(
                service.clone(),
                authenticator.clone(),
                fanq_console::Options { amqp },
            );
            fanq_http::serve(
                listener,
                service.clone(),
                authenticator.clone(),
                (options, host),
                pages,
                http_stop,
            )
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
                    service.clone(),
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
