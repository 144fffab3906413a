//! Another node, which serves the cell that a client wants: connecting to it, and giving it up.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fanq_listen::Stream;
use fanq_postgres::NodeEntry;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{sleep, timeout};

use crate::error::Unserved;
use crate::member::Member;
use crate::probe::PROBE_EVERY;
use crate::route::Protocol;
use crate::timing::{LOOK_EVERY, SERVES_FOR};

const CONNECT_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Owner {
    pub(crate) member: Arc<Member>,
    pub(crate) node: Arc<NodeEntry>,
}

pub struct Link {
    /// What is written is read by the owner as if the client had connected to it.
    pub stream: Stream,
    /// To be kept for as long as the stream.
    pub descriptor: OwnedSemaphorePermit,
}

impl Owner {
    pub fn is_same_node(&self, other: &Self) -> bool {
        self.node.id == other.node.id
    }

    pub async fn connect(&self, protocol: Protocol, client: SocketAddr) -> Result<Link, Unserved> {
        self.dial(protocol, client).await.inspect(|_| self.count(protocol))
    }

    pub fn count(&self, protocol: Protocol) {
        self.member.counts.forwarded[protocol as usize].fetch_add(1, Relaxed);
    }

    /// As `connect`, for a connection whose requests are counted one by one.
    pub async fn dial(&self, protocol: Protocol, client: SocketAddr) -> Result<Link, Unserved> {
        let (me, node) = (&self.member.node, &*self.node);
        let unreachable = |cause: &dyn ToString| {
            let (node, cause) = (node.name.clone(), cause.to_string());
            self.member.turn_away(Unserved::Unreachable { node, cause })
        };
        let address = node.listeners.get(protocol.key());
        let address =
            address.ok_or_else(|| unreachable(&format!("it has --{} off", protocol.key())))?;
        // The client counts on what this node would have done for it.
        if me.tls.is_some() && node.certificate.is_none() {
            return Err(unreachable(&"it has no --tls-cert, and this node has"));
        }
        if me.has_users && !node.has_users {
            return Err(unreachable(&"it has no --access, and this node has"));
        }
        let descriptor = Arc::clone(&me.descriptors).try_acquire_owned();
        let descriptor =
            descriptor.map_err(|_| unreachable(&"this node has too many open files"))?;
        let stream = self.greet(address, client).await.map_err(|cause| unreachable(&cause))?;
        Ok(Link { stream, descriptor })
    }

    async fn greet(&self, address: &str, client: SocketAddr) -> io::Result<Stream> {
        let NodeEntry { secret, certificate, .. } = &*self.node;
        timeout(CONNECT_TIME, fanq_listen::relay(address, secret, certificate.as_deref(), client))
            .await?
    }

    /// Resolves once no answer can be hoped for. Neither a frozen node nor a broken network closes
    /// a connection.
    pub async fn lost(&self) {
        tokio::select! {
            () = self.lease_ended() => {}
            () = self.cut_off() => {}
        }
    }

    async fn lease_ended(&self) {
        loop {
            let silence = self.member.view.borrow().node(self.node.id).map(|node| node.silence());
            match silence.and_then(|silence| SERVES_FOR.checked_sub(silence)) {
                Some(left) => sleep(left).await,
                // The last words of a node that left in good order may be on their way.
                None => return sleep(LOOK_EVERY).await,
            }
        }
    }

    async fn cut_off(&self) {
        // A node that hangs up, as a full one does, has answered.
        let answers = async || {
            use ErrorKind::{HostUnreachable, NetworkUnreachable, TimedOut};
            let greeted = self.greet(&self.node.name, (Ipv4Addr::UNSPECIFIED, 0).into()).await;
            !greeted.is_err_and(|it| {
                matches!(it.kind(), TimedOut | HostUnreachable | NetworkUnreachable)
            })
        };
        loop {
            sleep(PROBE_EVERY).await;
            if Box::pin(self.member.probes.is_cut(self.node.id, answers())).await {
                return;
            }
        }
    }

    pub fn no_answer(&self) -> Unserved {
        self.member.turn_away(Unserved::NoAnswer(self.node.name.clone()))
    }
}
