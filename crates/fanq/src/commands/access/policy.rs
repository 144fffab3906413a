//! `fanq policy`: adds, removes and lists the statements in the access file.

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use fanq_access::Statement;
use serde::Serialize;
use toml_edit::{Array, DocumentMut, RawString, Value};

use super::check::Check;
use super::file::{AccessFile, RELOAD};
use crate::connection::Options;
use crate::output::Format;
use crate::table::Table;

/// Add, remove, list and try the policy statements in an access file
#[derive(Args)]
#[command(after_help = "Examples:
  fanq policy add 'Allow group admins to manage queues in tenancy' --access access.toml
  fanq policy check ana PutMessages orders --access access.toml")]
pub(crate) struct Command {
    #[command(flatten)]
    file: AccessFile,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a statement, unless it is there
    #[command(after_help = r#"Examples:
  fanq policy add 'Allow group admins to manage queues in tenancy'
  fanq policy add "Allow group shop to use queue-push in tenancy where target.queue.name = 'orders'""#)]
    Add {
        /// Allow SUBJECT to VERB RESOURCE in LOCATION [where CONDITION]
        statement: String,
    },
    /// Remove a statement
    #[command(after_help = "Examples:
  fanq policy remove 2
  fanq policy remove 'Allow group admins to manage queues in tenancy'")]
    Remove {
        /// Its number in `fanq policy list`, or its text
        statement: String,
    },
    /// List the statements, with their numbers
    #[command(after_help = "Examples:
  fanq policy list")]
    List,
    Check(Check),
}

#[derive(Serialize)]
struct Numbered {
    number: usize,
    statement: String,
}

impl Command {
    pub(crate) async fn run(self, options: &Options, format: Format) -> Result<()> {
        match self.action {
            Action::Add { statement } => {
                let parsed = Statement::parse(&statement)?;
                let (_, (index, is_new)) = self.file.edit(|document| {
                    let list = policies(document)?;
                    let found = list.iter().position(|entry| says(entry, &parsed));
                    Ok((
                        found.unwrap_or_else(|| append(list, &parsed.to_string())),
                        found.is_none(),
                    ))
                })?;
                let number = index + 1;
                let sentence = match is_new {
                    true => format!("Added statement {number}. {RELOAD}"),
                    false => format!("Statement {number} says that already."),
                };
                format.confirm(&Numbered { number, statement: parsed.to_string() }, &sentence)
            }
            Action::Remove { statement } => {
                let (_, gone) =
                    self.file.edit(|document| remove(policies(document)?, &statement))?;
                format.confirm(&gone, &format!("Removed {:?}. {RELOAD}", gone.statement))
            }
            Action::List => {
                let rules = self.file.rules()?;
                let numbered = (1..)
                    .zip(rules.statements())
                    .map(|(number, it)| Numbered { number, statement: it.to_string() });
                format.print(&numbered.collect::<Vec<_>>(), |all| {
                    Table::new(
                        ["NUMBER", "STATEMENT"],
                        all.iter().map(|it| [it.number.to_string(), it.statement.clone()]),
                    )
                })
            }
            Action::Check(check) => check.run(&self.file.rules()?, options, format).await,
        }
    }
}

fn policies(document: &mut DocumentMut) -> Result<&mut Array> {
    if document.is_empty() {
        // A file of nothing but comments has them as its end, and they belong at the top.
        let comments = text(Some(document.trailing())).to_owned();
        document.set_trailing("");
        document.decor_mut().set_prefix(comments);
    }
    let list = document.entry("policies").or_insert(toml_edit::value(Array::new())).as_array_mut();
    list.context("`policies` in the access file is not a list; write policies = [\"Allow …\"]")
}

fn says(entry: &Value, statement: &Statement) -> bool {
    entry
        .as_str()
        .and_then(|text| Statement::parse(text).ok())
        .is_some_and(|it| it.means(statement))
}

fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

/// On a line of its own, below the comment of the entry that was last. Returns its index.
fn append(list: &mut Array, statement: &str) -> usize {
    let mut before = String::new();
    let has_comma = list.trailing_comma();
    if let Some(last) = list.iter_mut().last().filter(|_| !has_comma) {
        before += text(last.decor().suffix());
        last.decor_mut().set_suffix("");
    }
    before += text(Some(list.trailing()));
    list.push_formatted(Value::from(statement).decorated(format!("{}\n  ", before.trim_end()), ""));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    list.len() - 1
}

/// Every copy goes, or the grant would outlive its removal.
fn remove(list: &mut Array, which: &str) -> Result<Numbered> {
    let indexes: Vec<_> = match which.parse::<usize>() {
        Ok(number) => {
            number.checked_sub(1).filter(|&index| index < list.len()).into_iter().collect()
        }
        Err(_) => {
            let parsed = Statement::parse(which)?;
            list.iter()
                .enumerate()
                .filter(|(_, entry)| says(entry, &parsed))
                .map(|(index, _)| index)
                .collect()
        }
    };
    let Some(first) = indexes.first() else {
        bail!("there is no statement {which:?}; `fanq policy list` shows those that exist")
    };
    let mut statement = String::new();
    for &index in indexes.iter().rev() {
        let gone = list.remove(index);
        statement = gone.as_str().unwrap_or_default().into();
        // What stands before an entry includes the comment at the end of the line above.
        let comments = text(gone.decor().prefix()).trim_end();
        let joined = |after: &str| match after.trim_start_matches(' ').starts_with(['\r', '\n']) {
            _ if comments.is_empty() => after.to_owned(),
            true => format!("{comments}{after}"),
            false => format!("{comments}\n {after}"),
        };
        match list.get_mut(index).map(Value::decor_mut) {
            Some(next) => next.set_prefix(joined(text(next.prefix()))),
            None => list.set_trailing(joined(text(Some(list.trailing())))),
        }
    }
    Ok(Numbered { number: first + 1, statement })
}
