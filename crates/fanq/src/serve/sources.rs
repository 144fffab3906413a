//! Takes each setting from its flag, else its variable, else the configuration file.
//!
//! `--ephemeral` is only ever a flag, so that no stray variable makes a real server forget its data.
//! With it, no variable counts, and nothing in the file that belongs to a real deployment.
//!
//! Invariant: every value goes through its flag's parser, and a refusal says where it came from.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::PossibleValue;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory, Parser, ValueHint};
use fanq_model::closest;

use super::{Settings, file};

const LISTENERS: [&str; 3] = ["http", "amqp", "stomp"];
/// With the listeners, the keys of a configuration file that a throwaway server passes over.
const OF_A_DEPLOYMENT: [&str; 9] = [
    "data",
    "postgres",
    "trust-postgres-durability",
    "advertise",
    "public-url",
    "insecure",
    "access",
    "tls-cert",
    "tls-key",
];

impl Settings {
    pub(crate) fn gather(flags: &ArgMatches) -> Result<Self> {
        let command = Self::command();
        let ephemeral = flags.get_flag("ephemeral");
        let mut values = Values::new();
        for setting in settings_of(&command) {
            if let Some(value) = from_flag(setting, flags) {
                values.push((setting, value));
            } else if ephemeral {
                if LISTENERS.contains(&name(setting)) {
                    values.push((setting, "127.0.0.1:0".into()));
                }
            } else if let Some(value) = from_variable(setting)? {
                values.push((setting, value));
            }
        }
        let path = values.iter().find(|(setting, _)| name(setting) == "config");
        let (mut all, config_text) = match path.map(|(_, path)| Path::new(path)) {
            Some(path) => {
                let text = file::read(path)?;
                (from_file(&command, path, &text)?, text)
            }
            None => Default::default(),
        };
        all.retain(|(in_file, _)| values.iter().all(|(setting, _)| setting != in_file));
        all.retain(|(in_file, _)| !(ephemeral && OF_A_DEPLOYMENT.contains(&name(in_file))));
        all.extend(values);
        if !ephemeral {
            refuse_misspelt_variables(&command, &all)?;
        }
        let arguments = all.iter().map(|(setting, value)| as_flag(setting, value));
        let settings = Self::try_parse_from([OsString::new()].into_iter().chain(arguments))?;
        Ok(Self { config_text, ephemeral, ..settings })
    }
}

type Values<'a> = Vec<(&'a Arg, OsString)>;

/// Those that a variable or the file can give too.
fn settings_of(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|setting| name(setting) != "ephemeral")
}

fn from_flag(setting: &Arg, flags: &ArgMatches) -> Option<OsString> {
    let id = setting.get_id().as_str();
    if flags.value_source(id)? != ValueSource::CommandLine {
        return None;
    }
    let given = Vec::from_iter(flags.get_raw(id)?);
    match setting.get_value_delimiter() {
        Some(_) => Some(given.join(OsStr::new(","))),
        None => given.last().map(OsString::from),
    }
}

fn from_variable(setting: &Arg) -> Result<Option<OsString>> {
    let variable = variable_of(setting);
    // Templates and container tools set a variable to nothing when they mean to leave it out.
    let value = std::env::var_os(&variable).filter(|value| !value.is_empty());
    if let Some(value) = &value {
        check(setting, value).map_err(|why| anyhow!("{variable} cannot be {value:?}: {why}"))?;
    }
    Ok(value)
}

fn variable_of(setting: &Arg) -> String {
    format!("FANQ_{}", name(setting).to_uppercase().replace('-', "_"))
}

/// Ignoring one could leave messages in the wrong place, or a listener without TLS. Other unknown
/// variables are not ours to judge: Kubernetes sets several for a service named fanq.
fn refuse_misspelt_variables(command: &Command, given: &Values<'_>) -> Result<()> {
    let known: Vec<_> = settings_of(command).map(|it| (it, variable_of(it))).collect();
    for (typed, value) in std::env::vars_os() {
        let Some(typed) = typed.to_str().filter(|it| it.starts_with("FANQ_")) else { continue };
        if value.is_empty() || known.iter().any(|(_, variable)| variable == typed) {
            continue;
        }
        let meant = known.iter().find(|(setting, _)| is_near_miss(typed, setting));
        if let Some((setting, meant)) = meant
            && given.iter().all(|(other, _)| other != setting)
        {
            bail!("unknown variable {typed:?}; did you mean {meant}? Rename it, or unset it");
        }
    }
    Ok(())
}

/// A slip of the fingers, or the name with its kind of value added, as in `FANQ_DATA_DIR`.
fn is_near_miss(typed: &str, setting: &Arg) -> bool {
    let (typed, variable) = (typed.to_uppercase(), variable_of(setting));
    let kinds = setting.get_value_names().unwrap_or_default();
    let slips = if variable.len() > "FANQ_ACCESS".len() { 2 } else { 1 };
    strsim::damerau_levenshtein(&typed, &variable) <= slips
        || kinds.iter().any(|kind| typed == format!("{variable}_{kind}"))
}

fn from_file<'a>(command: &'a Command, path: &Path, text: &str) -> Result<Values<'a>> {
    let settings = || settings_of(command).filter(|setting| name(setting) != "config");
    let mut values = Values::new();
    for file::Entry { place, key, value, is_list } in file::settings(path, text)? {
        let spelling = key.to_ascii_lowercase().replace('_', "-");
        ensure!(spelling != "config", "{place}: a configuration file cannot name another one");
        ensure!(spelling != "ephemeral", "{place}: ephemeral is only a flag; write --ephemeral");
        let Some(setting) = settings().find(|setting| name(setting) == spelling) else {
            match closest(&spelling, settings().map(name)) {
                Some(meant) => bail!("{place}: unknown key {key:?}; did you mean {meant:?}?"),
                None => bail!(
                    "{place}: unknown key {key:?}; the keys are the flags of `fanq serve --help`, \
                     and the tables are queues, exchanges, bindings, queue-policies, operator-policies and cells"
                ),
            }
        };
        let is_new = values.iter().all(|(earlier, _)| *earlier != setting);
        ensure!(is_new, "{place}: {spelling} is set twice; keep one of its two spellings");
        let Some(value) = value.filter(|_| !is_list || setting.get_value_delimiter().is_some())
        else {
            bail!("{place}: {key} takes one string, whole number or boolean");
        };
        check(setting, value.as_ref())
            .map_err(|why| anyhow!("{place}: {key} cannot be {value:?}: {why}"))?;
        let value = match (setting.get_value_hint(), path.parent()) {
            (ValueHint::AnyPath, _) if value.starts_with("~/") => {
                bail!("{place}: only a shell knows what ~ is; write {key} as a full path")
            }
            (ValueHint::AnyPath, Some(directory)) => directory.join(value),
            _ => PathBuf::from(value),
        };
        values.push((setting, value.into()));
    }
    Ok(values)
}

/// Gives the reason in one line, where clap would give a paragraph about a flag.
fn check(setting: &Arg, value: &OsStr) -> Result<(), String> {
    let alone = Command::new("fanq").no_binary_name(true).arg(setting.clone());
    let Err(error) = alone.try_get_matches_from([as_flag(setting, value)]) else {
        return Ok(());
    };
    let choices = setting.get_possible_values();
    let choices: Vec<_> = choices.iter().map(PossibleValue::get_name).collect();
    Err(match error.source() {
        Some(cause) => cause.to_string(),
        None if !choices.is_empty() => format!("use one of {}", choices.join(", ")),
        None if value.is_empty() => "give a value, or leave the setting out".to_owned(),
        None => error.kind().to_string(),
    })
}

fn name(setting: &Arg) -> &str {
    setting.get_long().unwrap_or_default()
}

fn as_flag(setting: &Arg, value: &OsStr) -> OsString {
    let mut flag = OsString::from(format!("--{}=", name(setting)));
    flag.push(value);
    flag
}
