//! A field of a form for each row of a table of settings.

use axum::http::StatusCode;
use fanq_model::settings::{Kind, Notation, Patch, Rules, Setting, Settings, Value};
use fanq_service::Error;
use serde_json::Value as Json;

use crate::form::Form;
use crate::problem::Problem;

/// An empty field takes a name away, so the empty name, the default exchange's, is written so.
const EMPTY_NAME: &str = r#""""#;

pub(crate) struct Input {
    pub(crate) name: &'static str,
    pub(crate) label: &'static str,
    pub(crate) help: &'static str,
    pub(crate) is_check_box: bool,
    /// Empty for free text.
    pub(crate) choices: Vec<&'static str>,
    /// Where its value comes from, unless that is the default.
    pub(crate) origin: Option<String>,
}

pub(crate) fn inputs<T: Settings>(is_wanted: impl Fn(&Setting<T>) -> bool) -> Vec<Input> {
    inputs_with_origins(is_wanted, |_| None)
}

pub(crate) fn inputs_with_origins<T: Settings>(
    is_wanted: impl Fn(&Setting<T>) -> bool,
    origin: impl Fn(&Setting<T>) -> Option<String>,
) -> Vec<Input> {
    let input = |row: &Setting<T>| Input {
        name: row.flag(),
        label: row.label,
        help: row.help,
        origin: origin(row),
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
        (Value::Unset, _) if !["retention", "history"].contains(&row.name) => String::new(),
        (Value::Flag(false), _) => String::new(),
        (Value::Text(text), Kind::ShortText) if text.is_empty() => EMPTY_NAME.into(),
        (Value::Text(text), _) => text,
        (value, _) => row.spell(&value),
    }
}

/// The hidden field in which a form carries the values that it first showed.
const SHOWN: &str = "shown";

/// Why a form of settings is shown again.
pub(crate) enum Unsaved {
    Refused(Error),
    /// Somebody has changed some of the edited fields meanwhile. It has a sentence for each.
    Overtaken(Vec<String>),
}

impl<E: Into<Error>> From<E> for Unsaved {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

impl From<Unsaved> for Problem {
    fn from(unsaved: Unsaved) -> Self {
        match unsaved {
            Unsaved::Refused(error) => error.into(),
            Unsaved::Overtaken(changes) => Self::new(
                StatusCode::CONFLICT,
                format!(
                    "Nothing was saved. {} Save again to put yours in its place.",
                    changes.join(" ")
                ),
            ),
        }
    }
}

impl Form {
    fn of_settings<T: Settings>(settings: &T) -> Self {
        T::TABLE
            .iter()
            .fold(Self::default(), |form, row| form.with(row.flag(), text(row, settings)))
    }

    pub(crate) fn filled_in<T: Settings>(settings: &T) -> Self {
        let values = Self::of_settings(settings);
        values.clone().with(SHOWN, values.encoded())
    }

    /// In one spelling, in which a field that was not touched compares equal.
    fn entry<T>(&self, row: &Setting<T>) -> String {
        let typed = self.get(row.flag());
        match row.kind {
            Kind::Flag => if self.is_ticked(row.flag()) { "true" } else { "" }.into(),
            Kind::Filter => typed.trim().replace('\r', "\n"),
            // A field of one line drops the breaks of what it is filled with.
            _ => typed.trim().replace(['\r', '\n'], ""),
        }
    }

    /// The rows that the person edited, each with what the form had shown for it.
    fn edited<T: Settings>(&self, current: &T) -> Vec<(&'static Setting<T>, String)> {
        let shown = match self.is_given(SHOWN) {
            true => Self::parse(self.get(SHOWN).as_bytes()),
            false => Self::of_settings(current),
        };
        let given = T::TABLE.iter().filter(|row| self.is_given(row.flag()));
        given
            .map(|row| (row, shown.entry(row)))
            .filter(|(row, shown)| self.entry(row) != *shown)
            .collect()
    }

    /// The person's edits in one text, by which a confirmation is tied to what it confirms.
    pub(crate) fn edits<T: Settings>(&self, current: &T) -> String {
        let edited = self.edited(current).into_iter();
        edited
            .fold(Self::default(), |all, (row, _)| {
                all.with(row.flag(), format!("={}", self.entry(row)))
            })
            .encoded()
    }

    /// To show again: today's values, with the person's edits over them.
    pub(crate) fn brought_up_to<T: Settings>(&self, current: &T) -> Self {
        let edited = self.edited(current).into_iter().map(|(row, _)| row.flag());
        edited.fold(Self::filled_in(current), |form, name| form.with(name, self.get(name)))
    }

    /// Only what the person edited, so that the form undoes nobody's change. An empty field takes the
    /// setting's value away, if it can do without.
    pub(crate) fn changes<T: Settings>(
        &self,
        current: &T,
        rules: Rules,
    ) -> Result<Patch<T>, Unsaved> {
        let (mut patch, mut overtaken, now) =
            (Patch::default(), Vec::new(), Self::of_settings(current));
        for (row, shown) in self.edited(current) {
            let (typed, now) = (self.entry(row), now.entry(row));
            if now != shown && now != typed {
                let value = if now.is_empty() { "nothing".into() } else { format!("“{now}”") };
                overtaken
                    .push(format!("{} was changed to {value} while you were editing.", row.label));
            }
            let given = match (row.kind, typed.as_str()) {
                (Kind::Flag, ticked) => Json::Bool(!ticked.is_empty()),
                (Kind::ShortText, EMPTY_NAME) => "".into(),
                (_, "") if row.unset.is_some() => false.into(),
                (Kind::Count(_) | Kind::Size | Kind::Seconds(_) | Kind::Window(_), "") => {
                    return Err(row
                        .invalid(format_args!("cannot be empty; it was {shown}"))
                        .into());
                }
                (_, typed) => typed.into(),
            };
            patch.insert(row, row.read(&given, Notation::Typed, rules)?);
        }
        if overtaken.is_empty() { Ok(patch) } else { Err(Unsaved::Overtaken(overtaken)) }
    }
}
