//! Renews this node's lease, watches the others', and removes a node whose lease or process has ended.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fanq_listen::Tls;
use fanq_postgres::{DatabaseError, NodeEntry, NodeId};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use crate::member::{Member, random};
use crate::timing::{
    LEASE, LOOK_EAGERLY_EVERY, LOOK_EVERY, MISSED_AFTER, RENEW_EVERY, SERVES_FOR, SILENT_AFTER,
};
use crate::view::{PeerState, View};

/// A node that starts waits so long for every cell to be served before it calls itself healthy.
const READY_WITHIN: Duration = Duration::from_secs(10);

pub(crate) async fn renew(member: Arc<Member>) {
    let (mut complaint, mut next_id) = (None, NodeId(random()));
    loop {
        let next = sleep(RENEW_EVERY);
        let problem = renew_once(&member, &mut next_id).await.err().map(|error| error.to_string());
        match &problem {
            _ if problem == complaint => {}
            Some(error) => error!(error, "cannot renew the lease"),
            None => info!("renewed the lease again"),
        }
        complaint = problem;
        next.await;
    }
}

/// `next_id` outlasts a failed attempt to join, which may have left its row.
async fn renew_once(member: &Member, next_id: &mut NodeId) -> Result<(), DatabaseError> {
    let (term, sent) = (member.term(), Instant::now());
    let certificate = member.node.tls.as_ref().map(Tls::fingerprint);
    if member.renewals.renew(term.id, certificate.as_deref()).await? {
        term.lease.extend(sent + SERVES_FOR);
    } else if !member.is_leaving() {
        term.lease.extend(sent);
        warn!("this node's lease had ended and its cells have gone to others; joining again");
        member.begin_term(*next_id).await?;
        *next_id = NodeId(random());
    }
    Ok(())
}

pub(crate) async fn watch(member: Arc<Member>) {
    let (started, mut in_touch_since) = (Instant::now(), Instant::now());
    loop {
        let asked = Instant::now();
        let (view, me) = (member.refresh().await, member.term());
        // After an outage of the database every lease has ended, and all deserve time to renew.
        let is_renewing = view.iter().any(|it| it.node(me.id).is_some_and(|me| !me.is_silent()));
        if !is_renewing || asked.elapsed() > SILENT_AFTER / 2 {
            in_touch_since = Instant::now();
        }
        let Ok(view) = view else {
            sleep(LOOK_EVERY).await;
            continue;
        };
        if view.is_whole(me.id) || started.elapsed() > READY_WITHIN {
            member.is_ready.store(true, Relaxed);
        }
        let may_judge = in_touch_since.elapsed() >= SILENT_AFTER;
        let mut is_eager = !view.is_at_rest() || !member.is_ready.load(Relaxed);
        for node in view.nodes.iter().filter(|node| node.silence() >= MISSED_AFTER) {
            let NodeEntry { id, name, beat, .. } = &*node.entry;
            let reason = if may_judge && node.silence() >= LEASE {
                "lease"
            } else if *id != me.id && has_ended(&member, &view, node).await {
                "process"
            } else {
                continue;
            };
            if let Ok(true) = member.registry.remove_dead_node(*id, *beat).await {
                warn!(node = ?name, "removed a node whose {reason} has ended");
                is_eager = true;
            }
        }
        sleep(if is_eager { LOOK_EAGERLY_EVERY } else { LOOK_EVERY }).await;
    }
}

/// It takes two witnesses. A node that is cut off from the database still has its port, and one
/// that a firewall hides still has its connection.
async fn has_ended(member: &Member, view: &View, node: &PeerState) -> bool {
    let NodeEntry { id, name, .. } = &*node.entry;
    let has_its_port = |other: &PeerState| other.entry.name == *name && other.entry.id != *id;
    let is_refused = async {
        let connected = timeout(LOOK_EVERY, TcpStream::connect(name)).await;
        connected
            .is_ok_and(|it| it.is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused))
    };
    member.registry.has_hung_up(*id).await.unwrap_or(false)
        && (view.nodes.iter().any(|other| other.silence() < MISSED_AFTER && has_its_port(other))
            || is_refused.await)
}
