//! The rows that say which nodes run, which cells exist, and who owns them.
//!
//! Invariant: a cell loses its owner only by the owner's own word, or with the owner's row. A
//! renewal and a removal both write that row, so exactly one of them wins.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::connect::HAS_SYNCHRONOUS_STANDBY;
use crate::database::{Database, Retry, Value};
use crate::error::{DatabaseError, Problem};

type Result<T> = std::result::Result<T, DatabaseError>;

/// The journal of the row that marks an unfinished migration.
const MIGRATING: &str = "migrating";

/// Long enough for whoever comes in the morning to see what died in the night.
const GONE_FOR: &str = "interval '24 h'";

/// Random, and new whenever a node joins.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize,
)]
pub struct NodeId(pub i64);

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct NodeEntry {
    pub id: NodeId,
    pub name: String,
    pub version: String,
    /// `HOST:PORT` by protocol.
    pub listeners: BTreeMap<String, String>,
    /// By this it knows a connection from another node.
    pub secret: String,
    /// The fingerprint of its certificate, if it has TLS.
    pub certificate: Option<String>,
    pub has_users: bool,
    /// Counts the renewals of its lease.
    pub beat: i64,
    pub is_leaving: bool,
    /// The revision of the stored users by which it decides. `None` for an earlier release.
    pub users_seen: Option<i64>,
}

/// A node that the others removed, and that has not joined since.
pub struct GoneEntry {
    pub name: String,
    pub version: String,
    pub gone_for: Duration,
}

#[derive(Clone, Default, Deserialize)]
pub struct CellEntry {
    pub id: i64,
    /// `None` once it is deleted, until its journal has gone too.
    pub name: Option<String>,
    pub journal: String,
    /// The URL of the journal's database, if that is not the registry's.
    pub database: Option<String>,
    /// Whether the journal is known to exist.
    pub is_founded: bool,
    pub owner: Option<NodeId>,
    /// Rises with each change of owner.
    pub claim: i64,
    /// Whether the owner, if there is one, serves it.
    pub is_open: bool,
    /// The node that a person moved it to.
    pub pinned: Option<NodeId>,
    /// The last node that failed to open it, for ten minutes.
    pub shunned: Option<NodeId>,
    /// Why it is not served, until it is again.
    pub problem: Option<String>,
    /// The fingerprint of the last configured topology that it took.
    pub topology: Option<i64>,
}

#[derive(Serialize)]
pub struct NewCell {
    pub id: i64,
    pub name: String,
    pub journal: String,
    pub database: Option<String>,
}

/// The whole registry at one moment. Nodes and cells are in the order of their names.
#[derive(Clone, Default, Deserialize)]
pub struct Roster {
    pub nodes: Vec<NodeEntry>,
    pub cells: Vec<CellEntry>,
    /// The cell of each compartment that has been given one.
    pub compartments: BTreeMap<String, i64>,
    /// The fingerprint of the topology that a node last started with.
    pub topology: Option<i64>,
    pub has_synchronous_standby: bool,
}

pub struct Registry(pub Database);

impl From<NodeId> for Value<'_> {
    fn from(node: NodeId) -> Self {
        node.0.into()
    }
}

impl Registry {
    pub async fn roster(&self) -> Result<Roster> {
        let statement = format!(
            r#"SELECT json_build_object(
                'nodes', ARRAY(SELECT n FROM fanq.nodes n ORDER BY name COLLATE "C", id),
                'cells', ARRAY(
                    SELECT to_jsonb(c) - CASE WHEN shunned_until > now() THEN '' ELSE 'shunned' END
                    FROM fanq.cells c ORDER BY name COLLATE "C", id),
                'topology', (SELECT fingerprint FROM fanq.topology),
                'has_synchronous_standby', {HAS_SYNCHRONOUS_STANDBY},
                'compartments',
                (SELECT coalesce(json_object_agg(id, cell), '{{}}') FROM fanq.compartments)
            )::text"#
        );
        let rows = self.0.read(&statement, &[]).await?;
        serde_json::from_str(rows[0].get(0)).map_err(|_| {
            self.0.error(Problem::Damaged("fanq.nodes or fanq.cells has been altered".into()))
        })
    }

    /// Says whether any row matched.
    async fn change(&self, statement: &str, values: &[Value<'_>]) -> Result<bool> {
        Ok(!self.0.write(&format!("{statement} RETURNING 1"), values).await?.is_empty())
    }

    /// It may be repeated.
    pub async fn join(&self, node: &NodeEntry) -> Result<()> {
        let steps = "
            back AS (DELETE FROM fanq.gone_nodes WHERE name = $2),
            changed AS (
                INSERT INTO fanq.nodes
                SELECT * FROM json_populate_record(NULL::fanq.nodes, $1::json)
                ON CONFLICT (id) DO UPDATE SET beat = nodes.beat + 1 RETURNING 1)";
        let row = json(node);
        self.0.write_steps(steps, &[row.as_str().into(), node.name.as_str().into()]).await.map(drop)
    }

    /// False if the node has been removed, and must join anew.
    pub async fn renew(&self, node: NodeId, certificate: Option<&str>) -> Result<bool> {
        let statement = "
            UPDATE fanq.nodes SET beat = beat + 1, certificate = $2, session = pg_backend_pid()
            WHERE id = $1";
        let values = [node.into(), Value::Text(certificate)];
        Self(self.0.retrying(Retry::Never)).change(statement, &values).await
    }

    /// Whether the connection of its last renewal has closed. Behind a pooler that never shows.
    pub async fn has_hung_up(&self, node: NodeId) -> Result<bool> {
        let statement = "
            SELECT FROM fanq.nodes WHERE id = $1 AND session IS NOT NULL
                AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = session)";
        Ok(!self.0.read(statement, &[node.into()]).await?.is_empty())
    }

    pub async fn note_users_seen(&self, node: NodeId, revision: i64) -> Result<bool> {
        let statement = "UPDATE fanq.nodes SET users_seen = $2 WHERE id = $1";
        self.change(statement, &[node.into(), revision.into()]).await
    }

    pub async fn begin_leaving(&self, node: NodeId) -> Result<bool> {
        self.change("UPDATE fanq.nodes SET is_leaving = true WHERE id = $1", &[node.into()]).await
    }

    /// Frees the node's cells. With `beat`, only if it has not renewed its lease since.
    pub async fn remove_node(&self, node: NodeId, beat: Option<i64>) -> Result<bool> {
        let statement = "DELETE FROM fanq.nodes WHERE id = $1 AND beat = coalesce($2, beat)";
        self.change(statement, &[node.into(), Value::Number(beat)]).await
    }

    /// As `remove_node`, and remembers it as gone unless it was stopping or has a successor.
    pub async fn remove_dead_node(&self, node: NodeId, beat: i64) -> Result<bool> {
        let steps = format!(
            "changed AS (
                DELETE FROM fanq.nodes WHERE id = $1 AND beat = $2
                RETURNING name, version, is_leaving),
            forgotten AS (
                DELETE FROM fanq.gone_nodes
                WHERE removed_at < now() - {GONE_FOR} AND name <> (SELECT name FROM changed)),
            remembered AS (
                INSERT INTO fanq.gone_nodes SELECT name, version, now() FROM changed
                WHERE NOT is_leaving
                    AND NOT EXISTS (SELECT FROM fanq.nodes WHERE name = changed.name AND id <> $1)
                ON CONFLICT (name)
                DO UPDATE SET version = excluded.version, removed_at = excluded.removed_at)"
        );
        Ok(!self.0.write_steps(&steps, &[node.into(), beat.into()]).await?.is_empty())
    }

    /// The latest hundred, the latest first.
    pub async fn gone_nodes(&self) -> Result<Vec<GoneEntry>> {
        let statement = format!(
            "SELECT name, version, greatest(extract(epoch FROM now() - removed_at), 0)::bigint
            FROM fanq.gone_nodes WHERE removed_at >= now() - {GONE_FOR}
            ORDER BY removed_at DESC LIMIT 100"
        );
        let rows = self.0.read(&statement, &[]).await?;
        let entries = rows.iter().map(|row| GoneEntry {
            name: row.get(0),
            version: row.get(1),
            gone_for: Duration::from_secs(row.get::<_, i64>(2).cast_unsigned()),
        });
        Ok(entries.collect())
    }

    /// False if the name is taken. The compartment of that name is the cell's own from now on.
    pub async fn add_cell(&self, cell: &NewCell) -> Result<bool> {
        let steps = "
            outranked AS (DELETE FROM fanq.compartments WHERE id = $2),
            changed AS (
                INSERT INTO fanq.cells (id, name, journal, database, is_founded)
                VALUES ($1, $2, $3, $4, false) ON CONFLICT DO NOTHING RETURNING 1)";
        let NewCell { id, name, journal, database } = cell;
        let database = Value::Text(database.as_deref());
        let values = [(*id).into(), name.as_str().into(), journal.as_str().into(), database];
        Ok(!self.0.write_steps(steps, &values).await?.is_empty())
    }

    /// Gives a database without cells to a migration, by taking the name that a node would need.
    /// True also if an earlier migration has done so, and has not finished.
    pub async fn begin_migration(&self, default_cell: &str) -> Result<bool> {
        let statement = "
            INSERT INTO fanq.cells (id, name, journal, is_founded) VALUES (0, $1, $2, true)
            ON CONFLICT DO NOTHING";
        self.change(statement, &[default_cell.into(), MIGRATING.into()]).await?;
        self.is_migrating().await
    }

    /// The count makes the mark go before its name is taken again.
    pub async fn finish_migration(&self, cells: &[NewCell]) -> Result<()> {
        let steps = "
            mark AS (DELETE FROM fanq.cells WHERE journal = $2 RETURNING 1),
            changed AS (
                INSERT INTO fanq.cells (id, name, journal, is_founded)
                SELECT id, name, journal, true
                FROM json_populate_recordset(NULL::fanq.cells, $1::json)
                WHERE (SELECT count(*) FROM mark) >= 0 RETURNING 1)";
        self.0.write_steps(steps, &[json(&cells).as_str().into(), MIGRATING.into()]).await.map(drop)
    }

    async fn is_migrating(&self) -> Result<bool> {
        let statement = "SELECT FROM fanq.cells WHERE journal = $1";
        Ok(!self.0.read(statement, &[MIGRATING.into()]).await?.is_empty())
    }

    pub async fn refuse_while_migrating(&self) -> Result<()> {
        if self.is_migrating().await? { Err(self.0.error(Problem::Migrating)) } else { Ok(()) }
    }

    /// Takes a cell that has no other owner, and gives the claim that the calls below need. The time
    /// is in it so that it also rises past one that a restored backup has forgotten.
    pub async fn claim(&self, cell: i64, node: NodeId) -> Result<Option<i64>> {
        let statement = "
            UPDATE fanq.cells SET owner = $2, is_open = false,
                claim = greatest(claim + 1, (extract(epoch FROM now()) * 1000)::bigint)
            WHERE id = $1 AND coalesce(owner, $2) = $2 RETURNING claim";
        let rows = self.0.write(statement, &[cell.into(), node.into()]).await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    pub async fn mark_open(&self, cell: i64, claim: i64) -> Result<bool> {
        let statement = "
            UPDATE fanq.cells SET is_open = true, is_founded = true, problem = NULL
            WHERE id = $1 AND claim = $2";
        self.change(statement, &[cell.into(), claim.into()]).await
    }

    pub async fn mark_failing(&self, cell: i64, claim: i64, problem: &str) -> Result<bool> {
        let statement = "
            UPDATE fanq.cells SET is_open = false, problem = $3
            WHERE id = $1 AND claim = $2 AND owner IS NOT NULL";
        self.change(statement, &[cell.into(), claim.into(), problem.into()]).await
    }

    /// For a cell that stays open, because nothing that it had to write has failed.
    pub async fn note_problem(&self, cell: i64, claim: i64, problem: Option<&str>) -> Result<bool> {
        let statement =
            "UPDATE fanq.cells SET problem = $3 WHERE id = $1 AND claim = $2 AND is_open";
        self.change(statement, &[cell.into(), claim.into(), Value::Text(problem)]).await
    }

    /// The owner must have stopped serving the cell.
    pub async fn release(&self, cell: i64, claim: i64) -> Result<bool> {
        let statement = "
            UPDATE fanq.cells SET owner = NULL, is_open = false,
                shunned = CASE WHEN problem IS NULL THEN shunned ELSE owner END,
                shunned_until =
                    CASE WHEN problem IS NULL THEN shunned_until ELSE now() + interval '10 min' END
            WHERE id = $1 AND claim = $2";
        self.change(statement, &[cell.into(), claim.into()]).await
    }

    pub async fn pin(&self, cell: i64, node: NodeId) -> Result<bool> {
        let statement = "UPDATE fanq.cells SET pinned = $2, shunned = NULL WHERE id = $1";
        self.change(statement, &[cell.into(), node.into()]).await
    }

    /// The cell counts as closed until its owner has opened it there.
    pub async fn set_database(&self, cell: i64, url: &str) -> Result<bool> {
        let statement = "UPDATE fanq.cells SET database = $2, is_open = false WHERE id = $1";
        self.change(statement, &[cell.into(), url.into()]).await
    }

    pub async fn assign(&self, compartment: &str, cell: i64) -> Result<bool> {
        let statement = "
            INSERT INTO fanq.compartments SELECT $1, id FROM fanq.cells WHERE id = $2
            ON CONFLICT (id) DO UPDATE SET cell = excluded.cell";
        self.change(statement, &[compartment.into(), cell.into()]).await
    }

    pub async fn ask_for_topology(&self, fingerprint: i64) -> Result<bool> {
        self.change("UPDATE fanq.topology SET fingerprint = $1", &[fingerprint.into()]).await
    }

    pub async fn mark_set_up(&self, cell: i64, fingerprint: i64) -> Result<bool> {
        let statement = "UPDATE fanq.cells SET topology = $2 WHERE id = $1";
        self.change(statement, &[cell.into(), fingerprint.into()]).await
    }

    /// Frees the name at once. The row stays as a reminder to remove the journal.
    pub async fn mark_deleted(&self, cell: i64) -> Result<bool> {
        let statement = "UPDATE fanq.cells SET name = NULL WHERE id = $1 AND name IS NOT NULL";
        self.change(statement, &[cell.into()]).await
    }

    /// Call it before the journal is removed. The mark may be from a commit that no standby has, and
    /// a failover would then bring the cell back without its messages.
    pub async fn confirm_deleted(&self, cell: i64) -> Result<bool> {
        let statement = "UPDATE fanq.cells SET name = NULL WHERE id = $1 AND name IS NULL";
        self.change(statement, &[cell.into()]).await
    }

    pub async fn forget_deleted(&self, cell: i64) -> Result<bool> {
        self.change("DELETE FROM fanq.cells WHERE id = $1 AND name IS NULL", &[cell.into()]).await
    }
}

fn json(row: &impl Serialize) -> String {
    serde_json::to_string(row).expect("a row has only text as keys")
}
