//! Keeps the stored users of this process, and of every other node, equal to what is stored.

use std::sync::Arc;
use std::time::Duration;

use fanq_access::{Accounts, Authenticator, Rehash, read_accounts, write_accounts};
use fanq_broker::Broker;
use fanq_cluster::{UserDocument, UserStore};
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

const MAX_USERS: usize = 100_000;

pub struct UserRoll {
    store: UserStore,
    pub(super) authenticator: Authenticator,
    broker: Broker,
    /// With its revision.
    in_force: Mutex<(i64, Arc<Accounts>)>,
    /// Held from a reading of the store until its outcome is in force.
    turn: tokio::sync::Mutex<()>,
}

fn unreachable(why: String) -> Error {
    ErrorKind::Unavailable.because(format!("cannot use the stored users: {why}"))
}

impl UserRoll {
    pub async fn open(
        store: UserStore,
        authenticator: Authenticator,
        broker: Broker,
    ) -> Result<Arc<Self>> {
        let (in_force, turn) = Default::default();
        let roll = Arc::new(Self { store, authenticator, broker, in_force, turn });
        roll.reload().await?;
        let (following, rehashing) = (Arc::clone(&roll), Arc::clone(&roll));
        tokio::spawn(async move { following.follow().await });
        roll.authenticator
            .on_rehash(Box::new(move |rehash| Box::pin(Arc::clone(&rehashing).rehash(rehash))));
        Ok(roll)
    }

    pub fn accounts(&self) -> Arc<Accounts> {
        Arc::clone(&self.in_force.lock().1)
    }

    async fn follow(&self) {
        loop {
            self.store.outdated(|| self.in_force.lock().0).await;
            let _turn = self.turn.lock().await;
            if let Err(error) = self.reload().await {
                tracing::error!(%error, "keeping the stored users as they were");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    async fn reload(&self) -> Result<()> {
        let UserDocument { revision, text } = self.store.load().await.map_err(unreachable)?;
        let accounts = text.as_deref().map(read_accounts).transpose().map_err(unreachable)?;
        self.put_in_force(revision, accounts.unwrap_or_default());
        Ok(())
    }

    fn put_in_force(&self, revision: i64, accounts: Accounts) {
        let is_new = *self.accounts() != accounts;
        let accounts = Arc::new(accounts);
        if is_new {
            self.authenticator.replace_stored(Arc::clone(&accounts));
            self.broker.review_access();
        }
        *self.in_force.lock() = (revision, accounts);
    }

    /// Answers once every node decides by the outcome. `change` runs again if another node came first.
    pub(crate) async fn change<T>(&self, change: impl Fn(&mut Accounts) -> Result<T>) -> Result<T> {
        let turn = self.turn.lock().await;
        loop {
            if self.store.is_shared() {
                self.reload().await?;
            }
            let (revision, before) = self.in_force.lock().clone();
            let mut accounts = Accounts::clone(&before);
            let outcome = change(&mut accounts)?;
            if accounts == *before {
                return Ok(outcome);
            }
            if accounts.len() > MAX_USERS {
                return Err(ErrorKind::LimitReached
                    .because(format!("at most {MAX_USERS} users are stored; remove some")));
            }
            if let Some(saved) =
                self.store.save(revision, write_accounts(&accounts)).await.map_err(unreachable)?
            {
                self.put_in_force(saved, accounts);
                drop(turn);
                self.store.spread(saved).await;
                return Ok(outcome);
            }
        }
    }

    /// A failure leaves the old hash, which the next sign-in replaces.
    async fn rehash(self: Arc<Self>, Rehash { user, old, new }: Rehash) {
        let replace = move |accounts: &mut Accounts| {
            let hash = accounts.get_mut(&user).and_then(|it| it.password_hash.as_mut());
            hash.filter(|it| **it == old).into_iter().for_each(|it| it.clone_from(&new));
            Ok(())
        };
        // A task of its own, so that a client that hangs up cannot leave a saved change out of force.
        if let Ok(Err(error)) = tokio::spawn(async move { self.change(replace).await }).await {
            tracing::warn!(%error, "an imported password hash is not replaced yet");
        }
    }
}
