//! Makes and reads users' RSA keys.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use fanq_access::PublicKey;
use fanq_model::text::read_text;
use serde::Serialize;
use tempfile::TempPath;

/// Both files are removed again unless the pair is kept.
pub(super) struct Pair {
    private: TempPath,
    pub(super) public: TempPath,
    fingerprint: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Kept {
    pub(super) private_key_file: PathBuf,
    pub(super) oci_config: String,
}

impl Pair {
    /// ring cannot make RSA keys, so openssl does.
    pub(super) fn generate(user: &str, private: &Path, public_directory: &Path) -> Result<Self> {
        let pem = openssl(Command::new("openssl").args([
            "genpkey",
            "-algorithm",
            "RSA",
            "-pkeyopt",
            "rsa_keygen_bits:2048",
        ]))?;
        let private = create(&std::path::absolute(private)?, &pem, 0o600)?;
        let pem = openssl(Command::new("openssl").args(["pkey", "-pubout", "-in"]).arg(&private))?;
        let fingerprint = PublicKey::from_pem(&pem)?.fingerprint().to_owned();
        let short: String = fingerprint.split(':').take(4).collect();
        let public = create(&public_directory.join(format!("{user}-{short}.pem")), &pem, 0o644)?;
        Ok(Self { private, public, fingerprint })
    }

    pub(super) fn keep(self, user: &str) -> Result<Kept> {
        self.public.keep()?;
        let private_key_file = self.private.keep()?;
        // fanq goes by the fingerprint alone, but Oracle's clients check the shape of the rest.
        let user: String = user.chars().filter(char::is_ascii_alphanumeric).collect();
        let oci_config = format!(
            "[DEFAULT]\nuser=ocid1.user.oc1..{user}\ntenancy=ocid1.tenancy.oc1..fanq\n\
             region=us-ashburn-1\nfingerprint={}\nkey_file={}\n",
            self.fingerprint,
            private_key_file.display()
        );
        Ok(Kept { private_key_file, oci_config })
    }
}

/// The path to write for a public key: relative if it is in `directory`, so that both can be moved.
pub(super) fn entry_for(path: &Path, directory: &Path) -> Result<String> {
    let check = || {
        PublicKey::from_pem(&read_text(path)?)?;
        let path = std::path::absolute(path)?;
        let entry = path.strip_prefix(directory).unwrap_or(&path).to_str();
        entry.map(str::to_owned).ok_or_else(|| anyhow!("its path is not UTF-8; rename it"))
    };
    check().map_err(|cause| anyhow!("the key {}: {cause}", path.display()))
}

fn openssl(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|cause| {
        anyhow!("--generate-key cannot run openssl: {cause}; install it, or make a key elsewhere and give --public-key")
    })?;
    ensure!(
        output.status.success(),
        "openssl made no key: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn create(path: &Path, text: &str, mode: u32) -> Result<TempPath> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        TempPath::try_from_path(path)
    };
    write().map_err(|cause| {
        anyhow!("cannot create {}: {cause}; name another file with --private-key", path.display())
    })
}
