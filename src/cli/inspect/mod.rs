//! The commands that only look: `top`, `explain` and `hash`.
//!
//! A [`revision`] comes from a watch or from [`input`]. Two of them make a [`step`], which the webhook's own
//! comparison judges. An object's steps add up to its [`history`], from which [`suggest`] draws rules.

mod explain;
mod hash;
mod history;
mod input;
mod output;
mod pace;
mod revision;
mod step;
mod suggest;
mod symptom;
mod top;
mod writer;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::Format;
use crate::cluster::{Connection, Fetched, fetch_rulebook};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Show which objects churn, who writes them, and the rule that would stop it
    #[command(
        after_help = "Exit status: 1 if an object loops or is fought over (not with --suggest), 2 on an error."
    )]
    Top(top::Args),
    /// Judge two revisions of an object, or each write in a `kubectl get --watch` stream
    #[command(after_help = "Exit status: 1 on what --fail-on names, 2 on an error.")]
    Explain(explain::Args),
    /// Print the content hash of each object in a file
    #[command(
        after_help = "Exit status: 1 if --verify finds a stale or missing stamp, 2 on an error."
    )]
    Hash(hash::Args),
}

pub(super) async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Top(args) => top::run(args).await,
        Command::Explain(args) => explain::run(args).await,
        Command::Hash(args) => hash::run(args).await,
    }
}

/// Files are judged without a cluster unless asked, so that they give the same answer everywhere.
#[derive(clap::Args)]
struct RuleSources {
    /// A WritePolicy file, or a directory of them; may be repeated
    #[arg(long = "policy", value_name = "FILE_OR_DIR")]
    policies: Vec<PathBuf>,
    /// Also use the cluster's schemas and policies, as the webhook does; --kubeconfig and --context imply it
    #[arg(long)]
    cluster_rules: bool,
    #[command(flatten)]
    connection: Connection,
}

impl RuleSources {
    fn uses_cluster(&self) -> bool {
        self.cluster_rules || self.connection.is_explicit()
    }

    async fn fetch(&self) -> Result<Fetched> {
        let client = if self.uses_cluster() {
            Some(self.connection.client().await?)
        } else {
            None
        };
        let fetched = fetch_rulebook(client.as_ref(), &self.policies).await?;
        fetched.notes.iter().for_each(|note| output::note(note));
        Ok(fetched)
    }
}

fn exit_status(has_finding: bool) -> ExitCode {
    if has_finding {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}
