//! A field of a form for each row of a table of settings.

use fanq_model::settings::{Invalid, Kind, Notation, Patch, Rules, Setting, Settings, Value};
use serde_json::Value as Json;

use crate::form::Form;

/// An empty field takes a name away, so the empty name, the default exchange's, is written so.
const EMPTY_NAME: &str = r#""""#;

pub(crate) struct Input {
    pub(crate) name: &'static str,
    pub(crate) label: &'static str,
    pub(crate) help: &'static str,
    pub(crate) is_check_box: bool,
    /// Empty for free text.
    pub(crate) choices: Vec<&'static str>,
}

pub(crate) fn inputs<T: Settings>(is_wanted: impl Fn(&Setting<T>) -> bool) -> Vec<Input> {
    let input = |row: &Setting<T>| Input {
        name: row.flag(),
        label: row.label,
        help: row.help,
        is_check_box: matches!(row.kind, Kind::Flag),
        choices: match row.kind {
            Kind::Choice(names) => {
                row.unset.map(|_| "").into_iter().chain(names.iter().copied()).collect()
            }
            _ => Vec::new(),
        },
    };
    let mut inputs = Vec::from_iter(T::TABLE.iter().filter(|row| is_wanted(row)).map(input));
    inputs.sort_by_key(|input| input.is_check_box);
    inputs
}

/// As the form shows it.
pub(crate) fn text<T>(row: &Setting<T>, settings: &T) -> String {
    match (row.get(settings), row.kind) {
        (Value::Unset, _) if row.name != "retention" => String::new(),
        (Value::Flag(false), _) => String::new(),
        (Value::Text(text), Kind::ShortText) if text.is_empty() => EMPTY_NAME.into(),
        (Value::Text(text), _) => text,
        (value, _) => row.spell(&value),
    }
}

impl Form {
    pub(crate) fn filled_in<T: Settings>(settings: &T) -> Self {
        T::TABLE
            .iter()
            .fold(Self::default(), |form, row| form.with(row.flag(), text(row, settings)))
    }

    /// The fields that the person changed from `shown`. An empty one takes the setting's value away,
    /// or leaves a setting that must have one as it is.
    pub(crate) fn changes<T: Settings>(
        &self,
        shown: &T,
        rules: Rules,
    ) -> Result<Patch<T>, Invalid> {
        let mut patch = Patch::default();
        for row in T::TABLE.iter().filter(|row| self.is_given(row.flag())) {
            let (typed, before) = (self.get(row.flag()), text(row, shown));
            let typed = if matches!(row.kind, Kind::Filter) { typed } else { typed.trim() };
            let given = match (row.kind, typed) {
                (Kind::Flag, _) if self.is_ticked(row.flag()) == before.is_empty() => {
                    Json::Bool(before.is_empty())
                }
                (Kind::Flag, _) => continue,
                _ if typed == before || typed == before.trim() => continue,
                (Kind::ShortText, EMPTY_NAME) => "".into(),
                (_, "") if row.unset.is_some() => false.into(),
                (Kind::Count(_) | Kind::Size | Kind::Seconds(_) | Kind::Window(_), "") => continue,
                _ => typed.into(),
            };
            patch.insert(row, row.read(&given, Notation::Typed, rules)?);
        }
        Ok(patch)
    }
}
