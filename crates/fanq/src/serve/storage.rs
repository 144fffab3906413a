//! Opens the cells, in a directory or as one node of a cluster, with the configuration's topology.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use fanq_broker::{Broker, Cell, Config};
use fanq_cluster::{Cluster, Node, Protocol, Setup};
use fanq_journal::{FileOptions, FileStore, OsDisk};
use fanq_postgres::DatabaseUrl;
use fanq_service::Applier;
use fanq_topology::{ApplyError, Topology};

use super::Settings;
use super::front_ends::Addresses;

/// What the configuration file asks to exist.
pub(super) struct Wanted {
    pub(super) topology: Topology,
    pub(super) file: Option<PathBuf>,
}

pub(super) fn in_file(file: Option<&Path>, error: impl Into<ApplyError>) -> anyhow::Error {
    match (file, error.into()) {
        (Some(path), ApplyError::Mistake(mistake)) => anyhow!("{}, {mistake}", path.display()),
        (Some(path), ApplyError::Service(error @ fanq_service::Error::Unconfirmed(..))) => anyhow!(
            "{}: {error}; start with the setting as it was, and change it with `fanq apply --yes`",
            path.display()
        ),
        (_, error) => error.into(),
    }
}

/// The topology is applied before any client is served, so that none finds a queue missing.
pub(super) async fn open_directory(data: &Path, config: Config, wanted: Wanted) -> Result<Cluster> {
    let store = FileStore::open(Arc::new(OsDisk), data, FileOptions::default())?;
    let broker = Broker::start(Arc::new(store.fitted_to_disk()?), config)?;
    let (cluster, topology) = (Cluster::embedded(broker.clone()), &wanted.topology);
    let applying = async {
        let by = Applier::default();
        topology.plan(&by, &broker.cells(), false).await?;
        Topology::create_missing(&by, &cluster, topology.plan_missing(&broker)?).await?;
        topology.apply(&by, &broker.cells()).await
    };
    if let Err(error) = applying.await {
        broker.stop()?;
        return Err(in_file(wanted.file.as_deref(), error));
    }
    Ok(cluster)
}

/// A cell's part of the topology is applied by the node that serves the cell. A mistake then is only
/// logged, since the cell's clients are waiting.
pub(super) async fn join(
    url: DatabaseUrl,
    node: Node,
    config: Config,
    wanted: Wanted,
) -> Result<Cluster> {
    let (essence, wanted) = (wanted.topology.essence(), Arc::new(wanted));
    let setup = (!essence.is_empty()).then(|| {
        let (fingerprint, wanted) = (crc32fast::hash(essence.as_bytes()), Arc::clone(&wanted));
        Setup {
            fingerprint: fingerprint.into(),
            apply: Box::new(move |cell| Box::pin(apply_part(Arc::clone(&wanted), cell))),
        }
    });
    let cluster = Cluster::join(url, node, config, setup).await?;
    let creating = async {
        let missing = wanted.topology.plan_missing(cluster.broker())?;
        Topology::create_missing(&Applier::default(), &cluster, missing).await
    };
    if let Err(error) = creating.await {
        cluster.hand_over().await;
        return Err(in_file(wanted.file.as_deref(), error));
    }
    Ok(cluster)
}

async fn apply_part(wanted: Arc<Wanted>, cell: Cell) {
    if let Err(error) =
        wanted.topology.apply(&Applier::default(), std::slice::from_ref(&cell)).await
    {
        let error = in_file(wanted.file.as_deref(), error);
        tracing::error!(cell = ?cell.name(), %error, "the configuration's topology is not applied");
    }
}

/// Where the other nodes reach each listener.
pub(super) fn advertised(
    addresses: &Addresses,
    settings: &Settings,
) -> Result<Vec<(Protocol, String)>> {
    ensure!(
        Protocol::ALL.iter().any(|&it| addresses.first(it).is_some()),
        "a node needs a listener, since it will own cells; turn --http, --amqp or --stomp on"
    );
    let advertise = |protocol: Protocol, address: SocketAddr| match &settings.advertise {
        Some(host) => Ok((protocol, format!("{host}:{}", address.port()))),
        None if address.ip().is_unspecified() => bail!(
            "--{} {address} does not tell the other nodes where this one is; \
             add --advertise with this machine's name or address",
            protocol.key()
        ),
        None => Ok((protocol, address.to_string())),
    };
    let mut on = Vec::new();
    for protocol in Protocol::ALL {
        // Nodes that have a certificate speak only TLS to each other.
        let all =
            addresses.of(protocol).iter().filter(|it| it.has_tls == settings.tls_cert.is_some());
        let best = all.map(|it| it.socket).min_by_key(|it| it.ip().is_loopback());
        ensure!(
            best.is_some() || addresses.first(protocol).is_none(),
            "a node with --tls-cert passes clients on over TLS; give --{} an address with TLS too",
            protocol.key()
        );
        on.extend(best.map(|address| (protocol, address)));
    }
    for listener in stranded(&on).into_iter().map(Protocol::key) {
        tracing::warn!(listener, "on loopback, where other machines cannot pass clients on");
    }
    on.into_iter().map(|(protocol, address)| advertise(protocol, address)).collect()
}

/// Those on loopback, if another listener shows that the cluster spans machines.
fn stranded(listeners: &[(Protocol, SocketAddr)]) -> Vec<Protocol> {
    let local = listeners.iter().filter(|(_, address)| address.ip().is_loopback());
    let local: Vec<_> = local.map(|&(protocol, _)| protocol).collect();
    if local.len() < listeners.len() { local } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_a_mistake_only_beside_another_address() {
        let cases = [
            ("127.0.0.1:1", "[::1]:2", vec![]),
            ("0.0.0.0:1", "0.0.0.0:2", vec![]),
            ("0.0.0.0:1", "127.0.0.1:2", vec![Protocol::Amqp]),
        ];
        for (http, amqp, expected) in cases {
            let listeners = [(Protocol::Http, http), (Protocol::Amqp, amqp)];
            let listeners = listeners.map(|(it, address)| (it, address.parse().unwrap()));
            assert_eq!(stranded(&listeners), expected, "{http} and {amqp}");
        }
    }
}
