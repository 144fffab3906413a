//! Values for some of the settings of a table.

use super::{Invalid, Setting, Settings, Value};

/// In the order of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch<T: 'static>(Vec<(&'static Setting<T>, Value)>);

impl<T> Default for Patch<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Settings> FromIterator<(&'static Setting<T>, Value)> for Patch<T> {
    fn from_iter<I: IntoIterator<Item = (&'static Setting<T>, Value)>>(values: I) -> Self {
        let mut patch = Self::default();
        values.into_iter().for_each(|(row, value)| patch.insert(row, value));
        patch
    }
}

impl<T: Settings> Patch<T> {
    /// The settings that differ, with their values in `new`.
    pub fn between(old: &T, new: &T) -> Self {
        let values = T::TABLE.iter().map(|row| (row, row.get(new)));
        Self(values.filter(|(row, value)| row.get(old) != *value).collect())
    }

    pub fn insert(&mut self, row: &'static Setting<T>, value: Value) {
        self.remove(row.name);
        self.0.push((row, value));
        self.0.sort_by_key(|(row, _)| T::TABLE.iter().position(|other| other == *row));
    }

    /// For a name that is written in the code.
    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.insert(T::setting(name), value);
        self
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(row, _)| row.name == name).map(|(_, value)| value)
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        let at = self.0.iter().position(|(row, _)| row.name == name)?;
        Some(self.0.remove(at).1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static Setting<T>, &Value)> {
        self.0.iter().map(|(row, value)| (*row, value))
    }

    /// With no check of how the settings go together.
    pub fn set_in(&self, mut settings: T) -> T {
        self.iter().for_each(|(row, value)| row.set(&mut settings, value.clone()));
        settings
    }

    /// The settings of something new.
    pub fn over(&self, defaults: T) -> Result<T, Invalid> {
        let mut settings = self.set_in(defaults);
        settings.reconcile(self).map(|()| settings)
    }

    /// The settings after a change.
    pub fn applied_to(&self, old: &T) -> Result<T, Invalid> {
        match self.iter().find(|&(row, value)| row.is_fixed && row.get(old) != *value) {
            Some((row, _)) => Err(row.invalid(format_args!(
                "is fixed at creation, as {}; for another, delete and create anew",
                row.spell(&row.get(old))
            ))),
            None => self.over(old.clone()),
        }
    }

    /// For a patch of what clients declare: adds what they declared of each setting that changes
    /// for the first time, and drops those that return to it.
    pub fn note_change(&mut self, old: &T, new: &T) {
        for (row, value) in Self::between(old, new).iter().filter(|it| it.0.argument.is_some()) {
            match self.get(row.name) {
                None => self.insert(row, row.get(old)),
                Some(declared) if declared == value => _ = self.remove(row.name),
                Some(_) => {}
            }
        }
    }
}
