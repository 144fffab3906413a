//! Creating, moving and deleting cells. Any node of a cluster can do these.

use fanq_access::{Caller, Grant, Operation as Need, Tag, Target};
use fanq_cluster::{Cluster, Status};

use crate::change::{detached, log_change};
use crate::{Result, Service, UserChange};

impl Service {
    pub async fn cluster_status(&self, caller: &Caller) -> Result<Status> {
        caller.check(Need::GetCluster, &Target::everything())?;
        Ok(self.cluster.status().await?)
    }

    /// `database` is the URL of one for its journal.
    pub async fn create_cell(
        &self,
        caller: &Caller,
        name: String,
        database: Option<String>,
    ) -> Result<()> {
        caller.check(Need::CreateCell, &Target::cell(&name))?;
        // Every node will connect to wherever it points.
        if database.is_some() {
            caller.check(Need::ChangeCluster, &Target::everything())?;
        }
        let (service, creator) = (self.clone(), caller.clone());
        detached(caller, |user| async move {
            service.cluster.create_cell(&name, database.as_deref()).await?;
            log_change(user.as_deref(), "CREATE_CELL", &name, None);
            // As on RabbitMQ, a stored user gets all permissions in what they create.
            if let Some(user) = user.filter(|_| creator.is_stored()) {
                let [configure, write, read] = [(); 3].map(|()| String::from(".*").into());
                let grant = UserChange::Grant(name, Some(Grant { configure, write, read }));
                service.change_user(&creator, &user, grant).await?;
            }
            Ok(())
        })
        .await
    }

    /// Its queues go with it, and they may be in other compartments. In a cell that cannot be asked
    /// they may be in any.
    pub async fn delete_cell(&self, caller: &Caller, name: String) -> Result<()> {
        caller.check(Need::DeleteCell, &Target::cell(&name))?;
        let cells = Vec::from_iter(self.broker().cell_named(&name));
        match self.ask_each(cells, |engine| engine.queues().cloned().collect()).await.whole() {
            _ if caller.has(Tag::Administrator) => Ok(()),
            Ok(queues) => queues
                .iter()
                .try_for_each(|(cell, it)| caller.check(Need::DeleteQueue, &Target::of(cell, it))),
            Err(_) => caller.check(Need::DeleteQueue, &Target::everything()),
        }?;
        let service = self.clone();
        detached(caller, |user| async move {
            service.cluster.delete_cell(&name).await?;
            log_change(user.as_deref(), "DELETE_CELL", &name, None);
            service.forget_grants_in(&name).await
        })
        .await
    }

    pub async fn change_database(&self, caller: &Caller, name: String, url: String) -> Result<()> {
        let cluster = self.cluster_for(caller)?;
        detached(caller, |user| async move {
            cluster.change_database(&name, &url).await?;
            log_change(user.as_deref(), "CHANGE_CELL", &name, None);
            Ok(())
        })
        .await
    }

    pub async fn move_cell(&self, caller: &Caller, name: String, node: String) -> Result<()> {
        let cluster = self.cluster_for(caller)?;
        detached(caller, |user| async move {
            cluster.move_cell(&name, &node).await?;
            tracing::info!(user, operation = "MOVE_CELL", cell = ?name, ?node, "administrative change");
            Ok(())
        })
        .await
    }

    pub async fn assign_compartment(
        &self,
        caller: &Caller,
        name: String,
        compartment: String,
    ) -> Result<()> {
        let cluster = self.cluster_for(caller)?;
        detached(caller, |user| async move {
            cluster.assign(&compartment, &name).await?;
            let operation = "ASSIGN_COMPARTMENT";
            tracing::info!(user, operation, cell = ?name, ?compartment, "administrative change");
            Ok(())
        })
        .await
    }

    fn cluster_for(&self, caller: &Caller) -> Result<Cluster> {
        caller.check(Need::ChangeCluster, &Target::everything())?;
        Ok(self.cluster.clone())
    }
}
