//! `fanq serve`: wires the journal, the broker and the listeners together.
//!
//! Invariant: the settings and the ports are known to be good before the data directory is touched.

pub(crate) mod demo;
mod descriptors;
mod file;
mod front_ends;
mod listener;
mod logging;
mod security;
mod settings;
mod sources;

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use fanq_access::Gate;
use fanq_broker::{Broker, Config};
use fanq_engine::{Defaults, Limits};
use fanq_journal::{FileOptions, FileStore, OsDisk};
use fanq_topology::{ApplyError, Rules, Topology};
use tracing::info;

use self::front_ends::{Addresses, FrontEnds};
use self::security::Security;
pub(crate) use self::settings::Settings;
use crate::signals::Stop;

pub(crate) fn run(settings: Settings) -> Result<()> {
    run_beside(settings, async |_, _| {})
}

/// `companion` runs for as long as the server serves, unless it ends sooner.
fn run_beside(settings: Settings, companion: impl AsyncFnOnce(Broker, Addresses)) -> Result<()> {
    // To go on without it would misplace data.
    ensure!(
        settings.postgres.is_none(),
        "this version does not support --postgres, so it would store messages on the local disk; remove the setting to accept that"
    );
    let addresses = Addresses::resolve(&settings)?;
    let security = Security::load(&settings)?;
    let config = broker_config(&settings, &security.gate)?;
    let rules = Rules::new(&config, settings.max_filter_chars);
    let topology = Topology::read_in_configuration(&settings.config_text, rules)
        .map_err(|mistake| in_configuration(&settings, mistake.into()))?;
    logging::start(settings.log_level, settings.log_format);

    // A core is left to the writer loop. On two cores that measured a quarter faster.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let (stop, front_ends) = {
        let _inside = runtime.enter();
        (Stop::on_signal()?, FrontEnds::bind(addresses, &security, &settings)?)
    };
    let store = FileStore::open(Arc::new(OsDisk), &settings.data, FileOptions::default())?;
    let broker = Broker::start(Arc::new(store.fitted_to_disk()?), config)?;

    let served = runtime.block_on(async {
        // Before any client is served, so that none finds a queue missing.
        topology.apply(&broker, None).await.map_err(|error| in_configuration(&settings, error))?;
        security.reload_on_hangup(broker.clone())?;
        let addresses = front_ends.addresses;
        let companion = async {
            companion(broker.clone(), addresses).await;
            std::future::pending().await
        };
        tokio::select! {
            served = front_ends.serve(stop, &broker, &settings) => served,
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

fn broker_config(settings: &Settings, gate: &Gate) -> Result<Config> {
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
        authority: (!gate.is_open()).then(|| Arc::new(gate.clone()) as _),
        cache_bytes: settings.cache_bytes.0.try_into().unwrap_or(usize::MAX),
        min_free_bytes: settings.min_free_bytes.0,
        ..Config::default()
    })
}
