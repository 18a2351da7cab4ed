//! `ctxstore policy check`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use ctxstore_policy::{Policies, render_problems};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find the mistakes and contradictions in a policy file, or else print what it says
    Check {
        #[arg(env = "CTXSTORE_POLICY_FILE")]
        file: PathBuf,
    },
}

pub fn run(Command::Check { file }: Command) -> anyhow::Result<()> {
    Ok(read(&file)?.describe().lines().try_for_each(crate::output::line)?)
}

pub fn read(path: &Path) -> anyhow::Result<Policies> {
    let name = path.display().to_string();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    Policies::parse(&text).map_err(|problems| anyhow!("the policy is not valid\n{}", render_problems(&name, &problems)))
}
