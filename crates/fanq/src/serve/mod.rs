//! `fanq serve`: wires the journal, the broker and the listeners together.
//!
//! Invariant: the settings and the ports are known to be good before the data directory is touched.

pub(crate) mod demo;
mod file;
mod listener;
mod logging;
mod settings;
mod sources;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use fanq_broker::{Broker, Config};
use fanq_engine::{Defaults, Limits};
use fanq_journal::{FileOptions, FileStore, OsDisk};
use fanq_topology::{ApplyError, Rules, Topology};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tracing::{debug, info, warn};

use self::listener::Listen;
pub(crate) use self::settings::Settings;
use crate::signals::Stop;

/// Where the listeners ended up, which a port of 0 leaves open until they are bound.
#[derive(Clone, Copy)]
struct Addresses {
    http: Option<SocketAddr>,
    amqp: Option<SocketAddr>,
}

pub(crate) fn run(settings: Settings) -> Result<()> {
    run_beside(settings, async |_, _| {})
}

/// `companion` runs for as long as the server serves, unless it ends sooner.
fn run_beside(settings: Settings, companion: impl AsyncFnOnce(Broker, Addresses)) -> Result<()> {
    refuse_missing_features(&settings)?;
    let insecure = settings.insecure.unwrap_or_default();
    let http = settings.http.resolve("--http", insecure)?;
    let amqp = settings.amqp.resolve("--amqp", insecure)?;
    settings.stomp.as_ref().unwrap_or(&Listen::Off).resolve("--stomp", insecure)?;
    let config = broker_config(&settings)?;
    let rules = Rules::new(&config, settings.max_filter_chars);
    let topology = Topology::read_in_configuration(&settings.config_text, rules)
        .map_err(|mistake| in_configuration(&settings, mistake.into()))?;
    logging::start(settings.log_level, settings.log_format);
    raise_open_file_limit();

    // A core is left to the writer loop. On two cores that measured a quarter faster.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let (stop, http, amqp) = {
        let _inside = runtime.enter();
        let bind =
            |flag, address: Option<_>| address.map(|at| listener::bind(flag, at)).transpose();
        (Stop::on_signal()?, bind("--http", http)?, bind("--amqp", amqp)?)
    };
    let store = FileStore::open(Arc::new(OsDisk), &settings.data, FileOptions::default())?;
    let broker = Broker::start(Arc::new(store), config)?;
    warn_of_ignored_settings(&settings);

    let served = runtime.block_on(async {
        // Before any client is served, so that none finds a queue missing.
        topology.apply(&broker).await.map_err(|error| in_configuration(&settings, error))?;
        let address =
            |it: &Option<TcpListener>| it.as_ref().map(TcpListener::local_addr).transpose();
        let addresses = Addresses { http: address(&http)?, amqp: address(&amqp)? };
        let companion = async {
            companion(broker.clone(), addresses).await;
            std::future::pending().await
        };
        tokio::select! {
            served = serve_until(stop, http, amqp, addresses, &broker, &settings) => served,
            never = companion => never,
        }
    });
    broker.stop()?;
    info!("stopped");
    served
}

fn in_configuration(settings: &Settings, error: ApplyError) -> anyhow::Error {
    match (&settings.config, error) {
        (Some(path), ApplyError::Mistake(mistake)) => anyhow!("{}, {mistake}", path.display()),
        (_, error) => error.into(),
    }
}

async fn serve_until(
    mut stop: Stop,
    http: Option<TcpListener>,
    amqp: Option<TcpListener>,
    addresses: Addresses,
    broker: &Broker,
    settings: &Settings,
) -> Result<()> {
    info!(
        http = %or_off(addresses.http),
        amqp = %or_off(addresses.amqp),
        data = %settings.data.display(),
        version = %env!("CARGO_PKG_VERSION"),
        "serving"
    );

    let amqp_port = addresses.amqp.map(|address| address.port());
    let (stopping, _) = watch::channel(());
    let when_stopping = || {
        let mut stopping = stopping.subscribe();
        async move { _ = stopping.changed().await }
    };
    let (http_stop, amqp_stop) = (when_stopping(), when_stopping());
    let signal = async {
        stop.requested().await;
        info!("stopping");
        // Otherwise the HTTP server would wait for every long poll to run out.
        broker.begin_stop();
        stopping.send_replace(());
        Ok(())
    };
    let http = async {
        let Some(listener) = http else { return Ok(()) };
        let options = http_options(settings)?;
        let console = fanq_console::Options { amqp_port, syntax: options.syntax() };
        let pages = |api| fanq_console::pages(broker.clone(), api, console);
        fanq_oci::serve(listener, broker.clone(), options, pages, http_stop)
            .await
            .map_err(|cause| anyhow!("the HTTP server failed: {cause}"))
    };
    let amqp = async {
        if let Some(listener) = amqp {
            fanq_amqp::serve(listener, broker.clone(), amqp_options(settings)?, amqp_stop).await;
        }
        Ok(())
    };
    tokio::try_join!(signal, http, amqp).map(drop)
}

fn or_off(address: Option<SocketAddr>) -> String {
    address.map_or("off".into(), |address| address.to_string())
}

fn broker_config(settings: &Settings) -> Result<Config> {
    let limits = Limits {
        oci: settings.oci_limits.unwrap_or_default(),
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        max_groups_per_queue: settings.max_groups_per_queue,
        max_queues: settings.max_queues.get(),
        max_channels_per_queue: settings.max_channels_per_queue.get(),
        max_in_flight: settings.max_in_flight.get(),
        max_queue_bytes: settings.max_queue_bytes.get(),
        max_selectors_per_group: settings.max_selectors_per_group,
        consumer_timeout: settings.consumer_timeout.into(),
    };
    let defaults =
        Defaults { tag_header: settings.tag_header.clone(), tag_match: settings.tag_match.into() };
    Ok(Config {
        limits,
        defaults,
        cache_bytes: settings.cache_bytes.0.try_into().unwrap_or(usize::MAX),
        min_free_bytes: settings.min_free_bytes.0,
        ..Config::default()
    })
}

fn http_options(settings: &Settings) -> Result<fanq_oci::Options> {
    Ok(fanq_oci::Options {
        public_url: settings.public_url.clone(),
        insecure: settings.insecure.unwrap_or_default(),
        oci_limits: settings.oci_limits.unwrap_or_default(),
        max_filter_chars: settings.max_filter_chars,
        max_batch_messages: settings.max_batch_messages,
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        max_requests_per_second: settings.max_requests_per_second.get(),
        max_bytes_per_second: settings.max_bytes_per_second.get(),
    })
}

fn amqp_options(settings: &Settings) -> Result<fanq_amqp::Options> {
    Ok(fanq_amqp::Options {
        max_message_bytes: settings.max_message_bytes.0.try_into()?,
        max_filter_chars: settings.max_filter_chars,
        oci_limits: settings.oci_limits.unwrap_or_default(),
    })
}

/// To go on without these would expose or misplace data.
fn refuse_missing_features(settings: &Settings) -> Result<()> {
    let features = [
        ("--access", settings.access.is_some(), "it would let everybody in"),
        ("--tls-cert", settings.tls_cert.is_some(), "it would serve plain text"),
        ("--tls-key", settings.tls_key.is_some(), "it would serve plain text"),
        ("--postgres", settings.postgres.is_some(), "it would store messages on the local disk"),
    ];
    if let Some((flag, _, harm)) = features.iter().find(|(_, is_set, _)| *is_set) {
        bail!("this version does not support {flag}, so {harm}; remove the setting to accept that");
    }
    Ok(())
}

fn warn_of_ignored_settings(settings: &Settings) {
    if let Some(Listen::On(_)) = settings.stomp {
        warn!("ignoring what this version does not support: --stomp");
    }
}

/// Each connection is an open file, and the usual soft limit is only 1,024.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(cause) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        debug!(%cause, "the open-file limit stays as it was");
    }
}
