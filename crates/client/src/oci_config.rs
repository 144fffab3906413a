//! Reads a profile of the configuration file that OCI's clients use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use fanq_access::Signer;
use fanq_model::text::read_text;

/// Every other profile inherits from it.
const DEFAULT: &str = "DEFAULT";

type Profiles<'a> = BTreeMap<&'a str, BTreeMap<String, &'a str>>;

pub fn signer(path: &Path, profile: Option<&str>) -> Result<Signer> {
    let read = || signer_in(&read_text(path)?, profile.unwrap_or(DEFAULT));
    read().map_err(|cause| anyhow!("the OCI configuration {}: {cause}", path.display()))
}

fn signer_in(text: &str, profile: &str) -> Result<Signer> {
    let profiles = parse(text)?;
    if !profiles.contains_key(profile) {
        let names: Vec<_> = profiles.keys().collect();
        bail!("it has no profile {profile:?}; give --profile one of {names:?}");
    }
    let get = |key: &str| {
        let found = [profile, DEFAULT].into_iter().find_map(|name| profiles.get(name)?.get(key));
        found.copied().with_context(|| format!("[{profile}] has no {key}; add a line {key}=…"))
    };
    let key_id = [get("tenancy")?, get("user")?, get("fingerprint")?].join("/");
    let written = get("key_file")?;
    let in_home =
        written.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let key_file = in_home.unwrap_or_else(|| PathBuf::from(written));
    let read = || anyhow::Ok(Signer::new(key_id, &read_text(&key_file)?)?);
    read().map_err(|cause| anyhow!("its key_file {}: {cause}", key_file.display()))
}

fn parse(text: &str) -> Result<Profiles<'_>> {
    let (mut profiles, mut current) = (Profiles::new(), None);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            profiles.entry(*current.insert(name.trim())).or_default();
        } else if let (Some(name), Some((key, value))) = (current, line.split_once(['=', ':'])) {
            profiles.entry(name).or_default().insert(key.trim().to_lowercase(), value.trim());
        } else {
            // The line is not repeated, because it may hold a passphrase.
            bail!("line {number} is neither [PROFILE] nor KEY=VALUE below one");
        }
    }
    Ok(profiles)
}
