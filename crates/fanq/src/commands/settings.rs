//! A flag for each row of a table of settings.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use fanq_model::settings::{Kind, Notation, Patch, Setting, Settings, Value};
use fanq_model::{ExchangeInfo, ExchangeKind, GroupSettings, QueueSettings};

use super::filter::check_syntax;

pub(crate) trait Flagged: Settings + Send + Sync {
    /// What a new one has, for the help.
    fn defaults() -> Self;
}

impl Flagged for QueueSettings {
    fn defaults() -> Self {
        Self::new("", "")
    }
}

impl Flagged for GroupSettings {
    fn defaults() -> Self {
        Self::new("")
    }
}

impl Flagged for ExchangeInfo {
    fn defaults() -> Self {
        Self::new("", ExchangeKind::default())
    }
}

/// Something that `IS_NEW` gets its name as an argument.
pub(crate) struct SettingFlags<T: 'static, const IS_NEW: bool>(Patch<T>);

impl<T: Flagged> SettingFlags<T, true> {
    pub(super) fn named(self, name: Option<String>) -> Result<Patch<T>> {
        let row = T::TABLE.iter().find(|row| row.flag() == "name");
        let mut patch = self.checked()?;
        row.zip(name).into_iter().for_each(|(row, name)| patch.insert(row, Value::Text(name)));
        Ok(patch)
    }
}

impl<T: Flagged> SettingFlags<T, false> {
    pub(super) fn change(self, noun: &str) -> Result<Patch<T>> {
        ensure!(
            !self.0.is_empty(),
            "nothing to change; `fanq {noun} update --help` lists the settings"
        );
        self.checked()
    }
}

impl<T: Flagged, const IS_NEW: bool> SettingFlags<T, IS_NEW> {
    fn checked(self) -> Result<Patch<T>> {
        check_syntax(self.0.get("filter").and_then(Value::as_text))?;
        Ok(self.0)
    }

    fn rows() -> impl Iterator<Item = &'static Setting<T>> {
        T::TABLE.iter().filter(|row| !(IS_NEW && row.flag() == "name"))
    }
}

/// The flags that turn a setting on and off.
fn switches<T>(row: &Setting<T>) -> [&'static str; 2] {
    match row.name {
        "enabled" => ["enable", "disable"],
        "paused" => ["pause", "resume"],
        name => [name, format!("no-{name}").leak()],
    }
}

fn arguments<T: Flagged>(row: &'static Setting<T>) -> Vec<Arg> {
    let value_name = match row.kind {
        Kind::Flag => {
            let [on, off] = switches(row);
            let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
            let on_arg = if on != row.name {
                switch(on).conflicts_with(off)
            } else {
                switch(on).overrides_with(off)
            };
            let off_help = match off {
                "disable" => {
                    "Take no messages, and so miss them for good; --pause stops only deliveries"
                        .into()
                }
                _ => format!("The opposite of --{on}"),
            };
            return vec![on_arg.help(row.help), switch(off).help(off_help)];
        }
        Kind::Count(_) => "N",
        Kind::Size => "SIZE",
        Kind::Seconds(_) | Kind::Window(_) | Kind::Millis(_) => "DURATION",
        Kind::Choice(names) => names.join("|").leak(),
        Kind::Filter => "EXPR",
        Kind::Backoff => "RANGE",
        Kind::FreeformTags | Kind::DefinedTags => "JSON",
        Kind::Compartment | Kind::EncryptionKey => "ID",
        Kind::Name | Kind::ShortText => "NAME",
    };
    let read = move |text: &str| match row.parse(&text.into(), Notation::Typed) {
        // In JSON that stands for `forever`, which nobody who types 0 would expect.
        Ok(Value::Span(Duration::ZERO)) if row.name == "retention" => {
            Err("use at least 10s, or forever".into())
        }
        parsed => parsed.map_err(|invalid| format!("it {}", invalid.why)),
    };
    let help = match row.spell(&row.get(&T::defaults())).as_str() {
        "" | "{}" => row.help.into(),
        _ if row.name == "tag-match" => row.help.into(),
        at_first => format!("{} [at first: {at_first}]", row.help),
    };
    let arg = Arg::new(row.flag())
        .long(row.flag())
        .value_name(value_name)
        .value_parser(read)
        .allow_negative_numbers(true);
    // Any text may be a name, so no word can say that there is none.
    let removal = matches!((row.kind, row.unset), (Kind::ShortText, Some("none"))).then(|| {
        let [on, off] = switches(row);
        Arg::new(off)
            .long(off)
            .action(ArgAction::SetTrue)
            .overrides_with(on)
            .help(format!("Take --{on} away"))
    });
    [arg.help(help)].into_iter().chain(removal).collect()
}

impl<T: Flagged, const IS_NEW: bool> Args for SettingFlags<T, IS_NEW> {
    fn augment_args(command: clap::Command) -> clap::Command {
        let of_row = |row: &'static Setting<T>| {
            let is_hidden = move |arg: &Arg| {
                if IS_NEW { arg.get_id().as_str().starts_with("no-") } else { row.is_fixed }
            };
            arguments(row)
                .into_iter()
                .map(move |arg| arg.clone().hide(is_hidden(&arg)).help_heading("Settings"))
        };
        command.args(Self::rows().flat_map(of_row))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<T: Flagged, const IS_NEW: bool> FromArgMatches for SettingFlags<T, IS_NEW> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = |name| matches!(matches.try_get_one(name), Ok(Some(&true)));
        let value = |row: &Setting<T>| match (row.kind, switches(row).map(is_given)) {
            (Kind::Flag, [on, off]) => (on || off).then_some(Value::Flag(on)),
            (_, [_, true]) => Some(Value::Unset),
            _ => matches.get_one(row.flag()).cloned(),
        };
        Ok(Self(Self::rows().filter_map(|row| Some((row, value(row)?))).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
