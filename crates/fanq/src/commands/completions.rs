//! `fanq completions`: prints the script with which a shell completes commands and options.

use anyhow::Result;
use clap::Args;
use clap_complete::Shell;

use crate::output::print;

const EXAMPLES: &str = "Examples:
  fanq completions bash > ~/.local/share/bash-completion/completions/fanq
  fanq completions zsh > ~/.zfunc/_fanq
  fanq completions fish > ~/.config/fish/completions/fanq.fish";

/// Print a shell's script for completing commands and options
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Command {
    pub(crate) fn run(self, mut root: clap::Command) -> Result<()> {
        // The generator panics if a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "fanq", &mut script);
        Ok(print(str::from_utf8(&script)?)?)
    }
}
