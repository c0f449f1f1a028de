//! The flags of `fixpoint top`.

use std::path::PathBuf;
use std::time::Duration;

use crate::cli::conventions::{Format, namespace_name, positive_duration};
use crate::client::Connection;

#[derive(clap::Args)]
pub struct Args {
    /// Such as deploy,widgets or deploy/web [default: every kind that the webhook can review]
    #[arg(value_name = "KIND[/NAME]", value_delimiter = ',')]
    pub(super) kinds: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = namespace_name)]
    pub(super) namespace: Option<String>,
    /// Watch every namespace and cluster-scoped kinds, and count the writes that store nothing
    #[arg(short = 'A', long)]
    pub(super) all_namespaces: bool,
    /// Only objects with these labels, such as app=web
    #[arg(short = 'l', long)]
    pub(super) selector: Option<String>,
    /// Report after this long, such as 30s or 5m [default: until Ctrl-C with a live table,
    /// otherwise 30s]
    #[arg(long = "for", value_name = "DURATION", value_parser = positive_duration)]
    pub(super) duration: Option<Duration>,
    /// Print a WritePolicy for churn that no rule covers; the table goes to standard error
    #[arg(long)]
    pub(super) suggest: bool,
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    pub(super) output: Format,
    /// A WritePolicy file, or a directory of them, to use beside the cluster's; may be repeated
    #[arg(long = "policy", value_name = "FILE_OR_DIR")]
    pub(super) policies: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) connection: Connection,
}
