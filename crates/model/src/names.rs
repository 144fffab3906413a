//! The names that have a meaning of their own, and a guess at what a misspelt name was meant to be.

use crate::bounds::MAX_NAME_BYTES;

pub const DEFAULT_CELL: &str = "/";
pub const DEFAULT_PRIMARY_NAME: &str = "Primary Consumer Group";
/// Stands for a queue's primary group, unless an OCI client has given another group this name.
pub const PRIMARY: &str = "primary";

/// The most similar of `names`, if any is similar at all.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.chars().take(MAX_NAME_BYTES).collect::<String>().to_lowercase();
    let scored = names.into_iter().map(|it| (strsim::jaro_winkler(&typed, &it.to_lowercase()), it));
    let similar = scored.filter(|(similarity, _)| *similarity > 0.85);
    similar.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}
