//! `fanq serve`: wires the journal, the broker and the listeners together.
//!
//! Invariant: the settings and the ports are known to be good before any data is touched.

pub(crate) mod demo;
mod descriptors;
mod ephemeral;
mod file;
mod front_ends;
mod listener;
mod logging;
mod memory;
mod security;
mod settings;
mod sources;
mod storage;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use fanq_access::Authenticator;
use fanq_broker::{Broker, Config, Memory};
use fanq_cluster::Node;
use fanq_filter::Syntax;
use fanq_model::{Defaults, Limits};
use fanq_postgres::DatabaseUrl;
use fanq_service::{Service, UserRoll};
use fanq_topology::Topology;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::ephemeral::TemporaryDirectory;
use self::front_ends::{Addresses, FrontEnds};
use self::security::Security;
use self::storage::Wanted;
use crate::signals::Stop;

pub(crate) use self::settings::Settings;

pub(crate) fn run(settings: Settings) -> Result<()> {
    let is_ephemeral = settings.ephemeral;
    run_beside(settings, async |_, addresses, data| {
        if is_ephemeral {
            ephemeral::print_addresses(&addresses, data);
        }
    })
}

/// `companion` runs for as long as the server serves, unless it ends sooner.
fn run_beside(
    settings: Settings,
    companion: impl AsyncFnOnce(Broker, Addresses, &Path),
) -> Result<()> {
    let is_trusted = settings.trust_postgres_durability.unwrap_or_default();
    let database = settings.postgres.as_deref().map(str::parse::<DatabaseUrl>).transpose()?;
    let database = database.map(|url| url.trusting_durability(is_trusted));
    ensure!(
        database.is_some() || settings.advertise.is_none(),
        "--advertise is for a node of a cluster; add --postgres, or leave it out"
    );
    let addresses = Addresses::resolve(&settings)?;
    let security = Security::load(&settings)?;
    let config = broker_config(&settings, &security.authenticator)?;
    let topology =
        Topology::read_in_configuration(&settings.config_text, &config, settings.rules())
            .map_err(|mistake| storage::in_file(settings.config.as_deref(), mistake))?;
    logging::start(settings.log_level, settings.log_format);

    // Before the runtime, so that it is removed only once nothing can write to it.
    let temporary = TemporaryDirectory::default();
    // A core is left to the writer loop. A second thread serves on while the first is stuck in a sync.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(2);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let config = Config { front_ends: Some(runtime.handle().clone()), ..config };
    runtime.block_on(async {
        let secret = Node::new_secret();
        // Now, or a reload during a long recovery would end the process.
        let hangups = signal(SignalKind::hangup())?;
        let on_exit = temporary.clone();
        let stop = Stop::on_signal_or_exit_after(move || on_exit.remove())?;
        let relays = database.is_some().then_some(&secret);
        let front_ends = FrontEnds::bind(addresses, &security, relays, &settings)?;
        let (addresses, wanted) =
            (front_ends.addresses.clone(), Wanted { topology, file: settings.config.clone() });
        let directory =
            if settings.ephemeral { temporary.create()? } else { settings.data.clone() };
        let cluster = match &database {
            None => storage::open_directory(&directory, config, wanted).await?,
            Some(url) => {
                let listeners = storage::advertised(&addresses, &settings)?;
                let node = Node {
                    listeners,
                    secret,
                    tls: security.tls.clone(),
                    has_users: !security.authenticator.is_open(),
                    descriptors: Arc::clone(&front_ends.descriptors),
                };
                storage::join(url.clone(), node, config, wanted).await?
            }
        };
        let data = database.map_or_else(|| directory.display().to_string(), |url| url.to_string());
        let users = UserRoll::open(
            cluster.user_store(&directory),
            security.authenticator.clone(),
            cluster.broker().clone(),
        );
        let service = match users.await {
            Ok(users) => Service::new(cluster.clone(), settings.rules(), users),
            Err(error) => {
                cluster.hand_over().await;
                cluster.broker().stop()?;
                return Err(error.into());
            }
        };
        security.reload_on(hangups, cluster.broker().clone());
        front_ends.announce(&data);
        let companion = async {
            companion(cluster.broker().clone(), addresses, &directory).await;
            std::future::pending().await
        };
        let served = tokio::select! {
            served = front_ends.serve(stop, &service, &settings) => served,
            never = companion => never,
        };
        cluster.hand_over().await;
        cluster.broker().stop()?;
        info!("stopped");
        served
    })
}

impl Settings {
    fn rules(&self) -> fanq_model::settings::Rules {
        let oci_limits = self.oci_limits.unwrap_or_default();
        fanq_model::settings::Rules {
            oci_limits,
            syntax: Syntax::new(self.max_filter_chars, oci_limits),
        }
    }
}

fn broker_config(settings: &Settings, authenticator: &Authenticator) -> Result<Config> {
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
        ..Limits::default()
    };
    let defaults =
        Defaults { tag_header: settings.tag_header.clone(), tag_match: settings.tag_match.into() };
    let budget = settings.memory_budget.map_or_else(memory::default_budget, |size| size.0);
    Ok(Config {
        limits,
        defaults,
        authority: (!authenticator.is_open()).then(|| Arc::new(authenticator.clone()) as _),
        memory: Memory::new(budget.try_into().unwrap_or(usize::MAX)),
        cache_bytes: settings.cache_bytes.0.try_into().unwrap_or(usize::MAX),
        min_free_bytes: settings.min_free_bytes.0,
        ..Config::default()
    })
}
