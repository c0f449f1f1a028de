//! `fixpoint wake`: one watch event on each object, so that its controller looks at it again.

use std::process::ExitCode;

use anyhow::{Result, bail};
use kube::{Client, ResourceExt};

use super::conventions::{exit_status, namespace_name};
use super::namespace::{Namespace, named_kinds, reviewed_kinds};
use super::sweep::{Fate, Sweep};
use super::terminal;
use crate::client::{Connection, KnownKind, Reach, Sleeper, Woken};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The kinds to wake [default: every custom kind, and the built-in kinds that have a status]
    #[arg(value_name = "KIND")]
    kinds: Vec<String>,
    /// The namespace; it need not have opted in
    #[arg(short, long, value_parser = namespace_name)]
    namespace: String,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client().await?;
    let namespace = Namespace::read(&client, &args.namespace).await?.name;
    let served = KnownKind::served(&client).await?;
    let mut kinds = named_kinds(&args.kinds, &served)?;
    if kinds.is_empty() {
        kinds = reviewed_kinds(&served);
        kinds.retain(|kind| kind.has_status_subresource || !kind.is_built_in());
    }
    let sweep = Sweep {
        client: &client,
        namespace: &namespace,
        kinds: &kinds,
        change: "woken",
    };
    let tally = sweep
        .run(async |kind, object| {
            Ok(
                match wake(&client, kind, &namespace, &object.name_any()).await? {
                    Woken::Gone => Fate::Exempt,
                    _ => Fate::Changed,
                },
            )
        })
        .await?;
    let _ = terminal::print(&format!(
        "{} woken, {} failed\n",
        tally.changed, tally.failed
    ));
    Ok(exit_status(tally.failed > 0))
}

/// Wakes one object with the user's own rights. An object that cannot be woken is an error.
pub(super) async fn wake(
    client: &Client,
    kind: &KnownKind,
    namespace: &str,
    name: &str,
) -> Result<Woken> {
    let sleeper = Sleeper {
        client,
        kind,
        namespace,
        name,
        reach: Reach::WholeObject,
    };
    match sleeper.wake_now().await? {
        Woken::Impossible => bail!("its API server stores no write that changes no value"),
        woken => Ok(woken),
    }
}
