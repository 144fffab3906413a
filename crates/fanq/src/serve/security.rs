//! The access file and the certificate: read at the start, and again on SIGHUP.

use std::path::PathBuf;

use anyhow::{Result, bail};
use fanq_access::{Authenticator, Rules};
use fanq_broker::Broker;
use fanq_listen::Tls;
use tokio::signal::unix::Signal;
use tracing::{error, info};

use super::Settings;

#[derive(Clone)]
pub(super) struct Security {
    pub(super) authenticator: Authenticator,
    pub(super) tls: Option<Tls>,
    access_file: Option<PathBuf>,
}

impl Security {
    pub(super) fn load(settings: &Settings) -> Result<Self> {
        let tls = match (&settings.tls_cert, &settings.tls_key) {
            (Some(certificate), Some(key)) => Some(Tls::load(certificate, key)?),
            (None, None) => None,
            _ => bail!("--tls-cert and --tls-key go together; give both or neither"),
        };
        let rules = settings.access.as_deref().map(Rules::load).transpose()?;
        Ok(Self {
            authenticator: rules.map(Authenticator::guarded).unwrap_or_default(),
            tls,
            access_file: settings.access.clone(),
        })
    }

    /// Call it inside the runtime.
    pub(super) fn reload_on(&self, mut hangups: Signal, broker: Broker) {
        let security = self.clone();
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                let (security, broker) = (security.clone(), broker.clone());
                _ = tokio::task::spawn_blocking(move || security.reload(&broker)).await;
            }
        });
    }

    fn reload(&self, broker: &Broker) {
        match self.access_file.as_deref().map(Rules::load) {
            None => {}
            Some(Err(error)) => error!(%error, "keeping the old access rules"),
            Some(Ok(rules)) => {
                let (users, policies) = (rules.users().count(), rules.statements().len());
                self.authenticator.replace(rules);
                broker.review_access();
                info!(users, policies, "reloaded the access rules");
            }
        }
        match self.tls.as_ref().map(Tls::reload) {
            None => {}
            Some(Err(error)) => error!(%error, "keeping the old certificate"),
            Some(Ok(())) => info!("reloaded the certificate"),
        }
    }
}
