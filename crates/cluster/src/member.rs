//! This process as a node: joining, what its tasks share, and leaving.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use fanq_broker::{Broker, Cell, Config, DEFAULT_JOURNAL};
use fanq_listen::{Secret, Tls};
use fanq_model::DEFAULT_CELL;
use fanq_postgres::{
    Database, DatabaseError, DatabaseUrl, Lease, NewCell, NodeEntry, NodeId, Registry, UrlError,
    runtime,
};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::{info, warn};

use crate::probe::Probes;
use crate::route::Protocol;
use crate::setup::Setup;
use crate::timing::SERVES_FOR;
use crate::view::View;
use crate::{Cluster, heartbeat, supervisor};

/// Apart from the journals' connections, so that no load can hold a takeover up.
const REGISTRY_CONNECTIONS: usize = 3;
const JOURNAL_CONNECTIONS: usize = 12;
/// Each step of leaving. What is left undone then is what a crash would leave.
const LEAVING_TIME: Duration = Duration::from_secs(5);
/// A takeover replays the tail over the network, so it is kept shorter than on a disk.
const CHECKPOINT_AFTER_BYTES: u64 = 32 << 20;

/// What the others need to know of a node.
pub struct Node {
    /// `HOST:PORT` as the other nodes reach it. The first is also the node's name.
    pub listeners: Vec<(Protocol, String)>,
    pub secret: Secret,
    pub tls: Option<Tls>,
    /// Whether it makes clients sign in.
    pub has_users: bool,
    /// Those of the listeners. A connection to another node takes one too.
    pub descriptors: Arc<Semaphore>,
}

impl Node {
    pub fn new_secret() -> Secret {
        HEXLOWER.encode(&[random(), random()].map(i64::to_le_bytes).concat()).into()
    }

    pub(crate) fn name(&self) -> String {
        self.listeners.first().map(|(_, address)| address.clone()).unwrap_or_default()
    }

    fn entry(&self, id: NodeId) -> NodeEntry {
        let listeners =
            self.listeners.iter().map(|(it, address)| (it.key().into(), address.clone()));
        NodeEntry {
            id,
            name: self.name(),
            version: env!("CARGO_PKG_VERSION").into(),
            listeners: listeners.collect(),
            secret: self.secret.to_string(),
            certificate: self.tls.as_ref().map(Tls::fingerprint),
            has_users: self.has_users,
            ..NodeEntry::default()
        }
    }
}

pub(crate) fn random() -> i64 {
    getrandom::u64().expect("the system gives random numbers").cast_signed()
}

/// A node that was removed joins under a new id, so that its old lease can never come back.
#[derive(Clone, Default)]
pub(crate) struct Term {
    pub(crate) id: NodeId,
    pub(crate) lease: Arc<Lease>,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) takeovers: AtomicU64,
    /// By `Protocol`.
    pub(crate) forwarded: [AtomicU64; 3],
    pub(crate) unserved: AtomicU64,
}

#[derive(Clone, Debug)]
pub struct Figures {
    pub name: String,
    pub holds_lease: bool,
    pub has_synchronous_standby: bool,
    pub live_nodes: u64,
    pub cells: u64,
    pub own_cells: u64,
    pub unserved_cells: u64,
    /// These count from the start of the process.
    pub takeovers: u64,
    pub forwarded: [(Protocol, u64); 3],
    pub unserved: u64,
}

pub(crate) struct Member {
    pub(crate) node: Node,
    pub(crate) broker: Broker,
    pub(crate) registry: Registry,
    /// Has one connection, by whose end the others know that this process has ended.
    pub(crate) renewals: Registry,
    pub(crate) setup: Option<Setup>,
    pub(crate) view: watch::Sender<Arc<View>>,
    pub(crate) counts: Counts,
    pub(crate) probes: Probes,
    pub(crate) is_ready: AtomicBool,
    /// As its row has it.
    pub(crate) users_seen: AtomicI64,
    pub(crate) leaving: watch::Sender<bool>,
    term: RwLock<Term>,
    pub(crate) home: Database,
    /// The cells' own, by URL.
    databases: Mutex<HashMap<String, Database>>,
    /// When the latest reading of the registry began, and how it ended.
    reading: tokio::sync::Mutex<(Instant, Result<(), DatabaseError>)>,
    supervisor: Mutex<Option<JoinHandle<()>>>,
}

impl Cluster {
    /// Creates the schema if need be. The cells are taken up in the background.
    pub async fn join(
        url: DatabaseUrl,
        node: Node,
        config: Config,
        setup: Option<Setup>,
    ) -> Result<Self, DatabaseError> {
        let config = Config { checkpoint_after_bytes: CHECKPOINT_AFTER_BYTES, ..config };
        let broker = Broker::without_cells(config);
        let home = Database::new(url, JOURNAL_CONNECTIONS);
        let member = Arc::new(Member {
            node,
            broker: broker.clone(),
            registry: Registry(home.sibling(REGISTRY_CONNECTIONS)),
            renewals: Registry(home.sibling(1)),
            setup,
            view: watch::Sender::default(),
            counts: Counts::default(),
            is_ready: AtomicBool::new(false),
            users_seen: AtomicI64::new(0),
            leaving: watch::Sender::default(),
            term: RwLock::default(),
            home,
            probes: Probes::default(),
            databases: Mutex::default(),
            reading: (Instant::now(), Ok(())).into(),
            supervisor: Mutex::default(),
        });
        let registry = &member.registry;
        registry.0.create_schema().await?;
        let (name, journal) = (DEFAULT_CELL.into(), DEFAULT_JOURNAL.into());
        let default = NewCell { id: random(), name, journal, database: None };
        registry.add_cell(&default).await?;
        registry.refuse_while_migrating().await?;
        if let Some(setup) = &member.setup {
            registry.ask_for_topology(setup.fingerprint).await?;
        }
        member.begin_term(NodeId(random())).await?;
        member.refresh().await?;
        report_failover(&registry.0);
        runtime().spawn(heartbeat::renew(Arc::clone(&member)));
        runtime().spawn(heartbeat::watch(Arc::clone(&member)));
        *member.supervisor.lock() = Some(runtime().spawn(supervisor::run(Arc::clone(&member))));
        Ok(Self { broker, member: Some(member) })
    }
}

pub(crate) fn report_failover(database: &Database) {
    let place = database.url();
    if database.has_synchronous_standby() {
        info!(database = %place, "commits wait for a synchronous standby, so a failover to it loses nothing");
    } else {
        warn!(database = %place, "commits wait for no synchronous standby, so a failover can lose confirmed messages");
    }
}

impl Member {
    pub(crate) fn term(&self) -> Term {
        self.term.read().clone()
    }

    pub(crate) fn view(&self) -> Arc<View> {
        Arc::clone(&self.view.borrow())
    }

    pub(crate) fn is_leaving(&self) -> bool {
        *self.leaving.borrow()
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.is_ready.load(Relaxed) && !self.is_leaving() && self.term().lease.is_held()
    }

    pub(crate) async fn begin_term(&self, id: NodeId) -> Result<(), DatabaseError> {
        let sent = Instant::now();
        let users_seen = Some(self.users_seen.load(Relaxed));
        self.registry.join(&NodeEntry { users_seen, ..self.node.entry(id) }).await?;
        let term = Term { id, lease: Arc::default() };
        term.lease.extend(sent + SERVES_FOR);
        *self.term.write() = term;
        Ok(())
    }

    /// A cell's, which is the cluster's own unless the cell names one.
    pub(crate) fn database(&self, url: Option<&str>) -> Result<Database, UrlError> {
        let Some(url) = url else { return Ok(self.home.clone()) };
        let mut databases = self.databases.lock();
        if !databases.contains_key(url) {
            databases.insert(
                url.into(),
                Database::new(self.home.url().for_cell(url)?, JOURNAL_CONNECTIONS),
            );
        }
        Ok(databases[url].clone())
    }

    /// The view then has all that was committed before the call. Callers share one reading.
    pub(crate) async fn refresh(&self) -> Result<Arc<View>, DatabaseError> {
        let asked = Instant::now();
        let mut reading = self.reading.lock().await;
        if reading.0 <= asked {
            let began = Instant::now();
            let roster = self.registry.roster().await;
            *reading = (began, roster.map(|roster| self.adopt(self.view().after(roster))));
        }
        reading.1.clone().map(|()| self.view())
    }

    fn adopt(&self, view: View) {
        let before = self.view();
        if !view.cells.keys().eq(before.cells.keys()) || view.compartments != before.compartments {
            let mut known: BTreeMap<_, _> =
                self.broker.cells().into_iter().map(|cell| (cell.id(), cell)).collect();
            let cells = view.cells.iter().map(|(&id, entry)| {
                let idle = || {
                    Cell::idle(
                        id,
                        entry.name.clone().unwrap_or_default(),
                        self.broker.config().memory.clone(),
                    )
                };
                known.remove(&id).unwrap_or_else(idle)
            });
            self.broker.set_cells(cells.collect(), view.compartments.clone());
        }
        self.probes.keep_only(|node| view.node(node).is_some());
        let all = || view.cells.values().chain(&view.deleted);
        self.databases.lock().retain(|url, _| all().any(|it| it.database.as_ref() == Some(url)));
        self.view.send_replace(Arc::new(view));
    }

    /// Whether a view within `patience` has passed the test.
    pub(crate) async fn sees(&self, patience: Duration, test: impl Fn(&View) -> bool) -> bool {
        timeout(patience, self.view.subscribe().wait_for(|view| test(view))).await.is_ok()
    }

    pub(crate) async fn leave(&self) {
        let Some(supervisor) = self.supervisor.lock().take() else { return };
        let me = self.term().id;
        let handover = async {
            // First, so that the others do not plan the cells back here.
            _ = self.registry.begin_leaving(me).await;
            self.leaving.send_replace(true);
            supervisor.await.ok()?;
            self.registry.remove_node(me, None).await.ok()?;
            self.refresh().await.ok()
        };
        let handed_over = timeout(LEAVING_TIME, handover).await.ok().flatten();
        self.leaving.send_replace(true);
        if handed_over.is_none() {
            return warn!("could not hand the cells over; others take them when the lease ends");
        }
        self.sees(LEAVING_TIME, View::is_at_rest).await;
    }

    pub(crate) fn figures(&self) -> Figures {
        let (view, counts) = (self.view(), &self.counts);
        let is_served = |cell| {
            view.server_of(cell).is_some_and(|node| !node.is_silent())
                && view.cells[&cell].problem.is_none()
        };
        let (databases, me) = (self.databases.lock().clone(), self.term().id);
        let own = view.cells.values().filter(|it| it.owner == Some(me) && it.is_open);
        let own = own.filter_map(|cell| cell.database.as_ref());
        Figures {
            name: self.node.name(),
            holds_lease: self.term().lease.is_held(),
            has_synchronous_standby: view.has_synchronous_standby
                && own.filter_map(|url| databases.get(url)).all(Database::has_synchronous_standby),
            live_nodes: view.nodes.iter().filter(|node| !node.is_silent()).count() as u64,
            cells: view.cells.len() as u64,
            own_cells: self.broker.cells().iter().filter(|cell| cell.is_serving()).count() as u64,
            unserved_cells: view.cells.keys().filter(|&&cell| !is_served(cell)).count() as u64,
            takeovers: counts.takeovers.load(Relaxed),
            forwarded: Protocol::ALL.map(|it| (it, counts.forwarded[it as usize].load(Relaxed))),
            unserved: counts.unserved.load(Relaxed),
        }
    }
}
