//! The part of `fanq user` that is about the users that a server stores.

use anyhow::Result;
use clap::Args;
use fanq_client::types::{Changed, Nothing, Permission, UserFields, UserView};
use fanq_client::{Client, routes};

use crate::commands::describe;
use crate::output::{Format, note};
use crate::table::{Table, or_dash};

#[derive(Args)]
pub(super) struct Scope {
    /// The stored user's name
    name: String,
    /// The cell (virtual host) [default: /]
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
    /// For the routing keys of this exchange, in place of the names in the cell
    #[arg(long, value_name = "NAME")]
    exchange: Option<String>,
}

/// Replace a stored user's permissions in a cell; a pattern that is left out allows nothing
#[derive(Args)]
#[command(after_help = "Examples:
  fanq user grant shop --configure '^shop' --write '^(shop|events)' --read '^shop'
  fanq user grant shop --exchange events --write '^order\\.' --read '.*'")]
#[group(id = "patterns", required = true, multiple = true, args = ["configure", "write", "read"])]
pub(super) struct Grant {
    #[command(flatten)]
    scope: Scope,
    /// The queues and exchanges that they may declare, change and delete
    #[arg(long, value_name = "PATTERN", conflicts_with = "exchange")]
    configure: Option<String>,
    /// The exchanges that they may publish to (amq.default for a queue itself), and what they may bind
    #[arg(long, value_name = "PATTERN")]
    write: Option<String>,
    /// The queues that they may consume and purge, and the exchanges that they may bind to
    #[arg(long, value_name = "PATTERN")]
    read: Option<String>,
}

fn confirm(format: Format, changed: &Changed, done: &str) -> Result<()> {
    format.confirm(changed, done)?;
    changed.notes.iter().for_each(note);
    Ok(())
}

pub(super) async fn grant(
    client: &Client,
    format: Format,
    Grant { scope, configure, write, read }: Grant,
) -> Result<()> {
    let Scope { name, cell, exchange } = scope;
    let changed = client
        .call(
            &routes::GRANT,
            &[&name],
            &Nothing {},
            &Permission { cell, exchange, configure, write, read },
        )
        .await?;
    confirm(format, &changed, &format!("Set the permissions of {name:?}."))
}

pub(super) async fn revoke(
    client: &Client,
    format: Format,
    Scope { name, cell, exchange }: Scope,
) -> Result<()> {
    let changed = client
        .call(
            &routes::REVOKE,
            &[&name],
            &Nothing {},
            &Permission { cell, exchange, ..Permission::default() },
        )
        .await?;
    confirm(format, &changed, &format!("Took the permissions of {name:?} away."))
}

pub(super) async fn save(
    client: &Client,
    format: Format,
    name: &str,
    fields: UserFields,
    exists: bool,
) -> Result<()> {
    let changed = match exists {
        true => client.call(&routes::CHANGE_USER, &[name], &Nothing {}, &fields).await?,
        false => {
            client
                .call(
                    &routes::CREATE_USER,
                    &[],
                    &Nothing {},
                    &UserFields { name: Some(name.into()), ..fields },
                )
                .await?
        }
    };
    confirm(
        format,
        &changed,
        &format!("{} the user {name:?}.", if exists { "Updated" } else { "Stored" }),
    )
}

pub(super) async fn remove(client: &Client, format: Format, name: &str) -> Result<()> {
    confirm(
        format,
        &client.ask(&routes::DELETE_USER, &[name], &Nothing {}).await?,
        &format!("Removed the user {name:?}."),
    )
}

/// A line for each permission, and one for a user who has none.
pub(super) async fn list(client: &Client, format: Format) -> Result<()> {
    let rows = |user: &UserView| {
        let none = user.permissions.is_empty().then(Permission::default);
        let row = |it: Permission| {
            let [cell, exchange, configure, write, read] =
                [it.cell, it.exchange, it.configure, it.write, it.read]
                    .map(Option::unwrap_or_default);
            let password = if user.has_password { "yes" } else { "no" };
            [
                &user.name,
                &user.tags.join(","),
                password,
                &cell,
                &exchange,
                &configure,
                &write,
                &read,
            ]
            .map(or_dash)
        };
        Vec::from_iter(user.permissions.iter().cloned().chain(none).map(row))
    };
    describe::list(format, &client.ask(&routes::LIST_USERS, &[], &Nothing {}).await?, |users| {
        Table::new(
            ["NAME", "TAGS", "PASSWORD", "CELL", "EXCHANGE", "CONFIGURE", "WRITE", "READ"],
            users.iter().flat_map(rows),
        )
    })
}
