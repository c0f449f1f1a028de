//! `fixpoint stamp`.
//!
//! Only the webhook knows the rules in force, and it answers a write of any other stamp with the true one. So a dry run
//! asks it for the hash, and the real write carries that hash: should the webhook fail in between, the stamp is still true.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::discovery::{Discovery, Scope, verbs};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::client::Connection;
use crate::client::one_line;
use crate::names::{MODE_LABEL, STAMP_ANNOTATION, never_reviewed, with_group};
use crate::rules::{Rulebook, Stamping};
use crate::text::printable;

/// Only ever sent in a dry run.
const QUESTION: &str = "unknown";
/// For an object that keeps changing between the dry run and the write.
const ATTEMPTS: usize = 5;
const PAGE_SIZE: u32 = 500;

type Metadata = PartialObjectMeta<DynamicObject>;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The namespace; for stamping, it must be labelled nullify or reject
    #[arg(short, long)]
    namespace: String,
    /// Take the stamps off, once the namespace has opted out
    #[arg(long)]
    remove: bool,
    /// List the objects that would change, and change none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Changed,
    Unchanged,
    /// Being deleted, labelled `off`, or under `stamp: false`.
    Exempt,
    Failed,
}

/// The webhook left a write as it was sent, or undid it. That would go the same for every other object.
#[derive(Debug, thiserror::Error)]
enum Uncooperative {
    #[error(
        "the webhook did not stamp it: fixpoint is down, is not installed, or is not in effect in this namespace \
         (see `kubectl get pods --all-namespaces --selector app.kubernetes.io/name=fixpoint`)"
    )]
    Absent,
    #[error("the webhook put the stamp back; if the namespace has only just opted out, try again")]
    Restoring,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.connection.client().await?;
    let knows_mode = check_mode(&client, &args).await?;
    let kinds = kinds(&client, &args)
        .await
        .context("cannot list the cluster's kinds")?;
    let mut job = Job {
        client,
        args,
        fates: BTreeMap::new(),
        forbidden: Vec::new(),
    };
    for (index, kind) in kinds.iter().enumerate() {
        let result = job
            .visit_kind(kind, &format!("kind {} of {}", index + 1, kinds.len()))
            .await;
        show_progress("");
        result?;
    }
    job.conclude(knows_mode)
}

/// Fails if the namespace is in the wrong mode, and returns whether its mode could be read.
async fn check_mode(
    client: &Client,
    Args {
        namespace, remove, ..
    }: &Args,
) -> anyhow::Result<bool> {
    let found = match Api::<Namespace>::all(client.clone())
        .get_metadata(namespace)
        .await
    {
        // A tenant may not read its own Namespace. The dry runs will tell as well.
        Err(kube::Error::Api(status)) if status.is_forbidden() => return Ok(false),
        found => found.with_context(|| format!("cannot read namespace {namespace}"))?,
    };
    let label = format!("kubectl label --overwrite namespace {namespace} {MODE_LABEL}");
    match (found.labels().get(MODE_LABEL).map(String::as_str), remove) {
        (Some(mode @ ("nullify" | "reject")), true) => {
            bail!(
                "namespace {namespace} is in {mode} mode, where the webhook keeps stamps; first run `{label}-`"
            )
        }
        (Some("nullify" | "reject"), false) | (_, true) => Ok(true),
        (Some("audit"), _) => {
            bail!(
                "namespace {namespace} is in audit mode, which does not stamp; run `{label}=nullify`"
            )
        }
        _ => bail!("namespace {namespace} has not opted in; run `{label}=nullify`"),
    }
}

async fn kinds(client: &Client, args: &Args) -> kube::Result<Vec<ApiResource>> {
    let (discovery, rulebook) = (
        Discovery::new(client.clone()).run_aggregated().await?,
        Rulebook::builtin(),
    );
    let is_stamped = |ApiResource {
                          group,
                          version,
                          kind,
                          ..
                      }: &ApiResource| {
        rulebook
            .for_kind(group, version, kind, &args.namespace)
            .stamping()
            != Stamping::Copied
    };
    let mut kinds: Vec<_> = (discovery
        .groups()
        .flat_map(|group| group.resources_by_stability()))
    .filter(|(_, can)| can.scope == Scope::Namespaced)
    .filter(|(_, can)| can.supports_operation(verbs::LIST) && can.supports_operation(verbs::PATCH))
    .map(|(kind, _)| kind)
    .filter(|kind| !never_reviewed(&kind.group, &kind.kind) && (args.remove || is_stamped(kind)))
    .collect();
    // Copies go last, or their owner's controller would put them back.
    kinds.sort_by_cached_key(|kind| (!is_stamped(kind), display_name(kind)));
    Ok(kinds)
}

/// As kubectl prints it.
fn display_name(kind: &ApiResource) -> String {
    with_group(&kind.kind.to_lowercase(), &kind.group)
}

struct Job {
    client: Client,
    args: Args,
    fates: BTreeMap<Fate, usize>,
    forbidden: Vec<String>,
}

impl Job {
    async fn visit_kind(&mut self, kind: &ApiResource, position: &str) -> anyhow::Result<()> {
        let api = Api::<Metadata>::namespaced_with(self.client.clone(), &self.args.namespace, kind);
        let (kind, mut page) = (display_name(kind), ListParams::default().limit(PAGE_SIZE));
        loop {
            self.show_progress(position);
            let list = match api.list(&page).await {
                Ok(list) => list,
                Err(kube::Error::Api(status)) if status.is_forbidden() => {
                    self.forbidden.push(kind);
                    return Ok(());
                }
                // Its CRD has been deleted meanwhile.
                Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
                Err(error) => return self.record(&kind, Err(error.into())),
            };
            for object in &list.items {
                let fate = self.visit(&api, object).await;
                self.record(
                    &printable(&format!("{kind}/{}", object.name_any()), 600),
                    fate,
                )?;
                self.show_progress(position);
            }
            match list.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => return Ok(()),
            }
        }
    }

    async fn visit(&self, api: &Api<Metadata>, object: &Metadata) -> anyhow::Result<Fate> {
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            let fate = if self.args.remove {
                self.unstamp(api, object).await
            } else {
                self.stamp(api, object).await
            };
            match fate.as_ref().err().and_then(|error| error.downcast_ref()) {
                Some(kube::Error::Api(status)) if status.is_not_found() => return Ok(Fate::Exempt),
                Some(kube::Error::Api(status)) if status.is_conflict() && attempts_left > 0 => {}
                _ => return fate,
            }
        }
    }

    async fn stamp(&self, api: &Api<Metadata>, object: &Metadata) -> anyhow::Result<Fate> {
        let name = object.name_any();
        let answer = set_stamp(api, &name, Some(QUESTION), None, true).await?;
        let is_off = answer
            .labels()
            .get(MODE_LABEL)
            .is_some_and(|mode| mode == "off");
        match stamp_of(&answer) {
            _ if is_off || answer.metadata.deletion_timestamp.is_some() => Ok(Fate::Exempt),
            None => Ok(Fate::Exempt),
            Some(QUESTION) => Err(Uncooperative::Absent.into()),
            hash if hash == stamp_of(object) => Ok(Fate::Unchanged),
            _ if self.args.dry_run => Ok(Fate::Changed),
            hash => Ok(
                set_stamp(api, &name, hash, answer.resource_version(), false)
                    .await
                    .map(|_| Fate::Changed)?,
            ),
        }
    }

    async fn unstamp(&self, api: &Api<Metadata>, object: &Metadata) -> anyhow::Result<Fate> {
        if stamp_of(object).is_none() {
            return Ok(Fate::Unchanged);
        }
        let written = set_stamp(api, &object.name_any(), None, None, self.args.dry_run).await?;
        if stamp_of(&written).is_some() {
            Err(Uncooperative::Restoring.into())
        } else {
            Ok(Fate::Changed)
        }
    }

    fn record(&mut self, what: &str, fate: anyhow::Result<Fate>) -> anyhow::Result<()> {
        show_progress("");
        let fate = match fate.with_context(|| what.to_owned()) {
            Err(error) if error.is::<Uncooperative>() => return Err(error),
            Err(error) => {
                let _ = writeln!(io::stderr(), "failed: {}", one_line(&error));
                Fate::Failed
            }
            Ok(fate) => fate,
        };
        if fate == Fate::Changed {
            // A reader that has left, as `head` does, is no reason to stop half way.
            let _ = writeln!(
                io::stdout(),
                "{what} {}{}",
                self.verb(),
                self.dry_run_note()
            );
        }
        *self.fates.entry(fate).or_default() += 1;
        Ok(())
    }

    fn show_progress(&self, position: &str) {
        show_progress(&format!(
            "{position}, {} objects so far",
            self.fates.values().sum::<usize>()
        ));
    }

    fn conclude(&self, knows_mode: bool) -> anyhow::Result<ExitCode> {
        if !self.forbidden.is_empty() {
            let kinds = printable(&self.forbidden.join(", "), 2000);
            if self.fates.is_empty() {
                bail!("found no objects, and you may not list: {kinds}");
            }
            let _ = writeln!(
                io::stderr(),
                "skipped, because you may not list them: {kinds}"
            );
        }
        let [changed, unchanged, exempt, failed] =
            [Fate::Changed, Fate::Unchanged, Fate::Exempt, Fate::Failed]
                .map(|fate| self.fates.get(&fate).copied().unwrap_or(0));
        if !knows_mode && exempt > 0 && changed + unchanged == 0 {
            bail!(
                "the webhook stamped nothing; the namespace, which you may not read, is probably in audit mode"
            );
        }
        let (verb, note) = (self.verb(), self.dry_run_note());
        let _ = writeln!(
            io::stdout(),
            "{changed} {verb}, {unchanged} unchanged, {exempt} exempt, {failed} failed{note}"
        );
        Ok(if failed == 0 {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    fn verb(&self) -> &'static str {
        if self.args.remove {
            "unstamped"
        } else {
            "stamped"
        }
    }

    fn dry_run_note(&self) -> &'static str {
        if self.args.dry_run { " (dry run)" } else { "" }
    }
}

fn stamp_of(object: &Metadata) -> Option<&str> {
    object
        .annotations()
        .get(STAMP_ANNOTATION)
        .map(String::as_str)
}

async fn set_stamp(
    api: &Api<Metadata>,
    name: &str,
    stamp: Option<&str>,
    if_version: Option<String>,
    dry_run: bool,
) -> kube::Result<Metadata> {
    let mut patch = json!({"metadata": {"annotations": {STAMP_ANNOTATION: stamp}}});
    if let Some(version) = if_version {
        patch["metadata"]["resourceVersion"] = version.into();
    }
    let params = PatchParams {
        dry_run,
        field_manager: Some("fixpoint".into()),
        ..PatchParams::default()
    };
    api.patch(name, &params, &Patch::Merge(patch)).await
}

/// Replaces the last line of a terminal.
fn show_progress(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\x1b[K{text}");
    }
}
