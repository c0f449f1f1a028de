//! `fixpoint rules`: the rules in force for a kind, and where each came from.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use kube::Client;
use serde::Serialize;

use super::Format;
use crate::client::{Connection, KnownKind};
use crate::names::never_reviewed;
use crate::rules::{CompiledRule, Rulebook, Stamping, Tier};
use crate::sources::{Fetched, Wanted, reach};
use crate::text::printable;

const MAX_SHOWN_CHARS: usize = 600;
/// A longer path does not push its neighbours' rules to the right.
const MAX_PATH_COLUMN: usize = 72;

#[derive(clap::Args, Debug)]
pub(super) struct Args {
    /// The kind, such as Deployment, deployments.apps or Widget.example.com; with a cluster, also a short name
    kind: String,
    /// Include the policies that are limited to this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// A WritePolicy file, or a directory of them; may be repeated
    #[arg(long = "policy", value_name = "FILE_OR_DIR")]
    policies: Vec<PathBuf>,
    /// Do not consult a cluster
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    offline: bool,
    /// How to print the rules
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    connection: Connection,
}

pub(super) async fn run(args: Args) -> Result<ExitCode> {
    let mut fetched = Fetched::from_files(&args.policies)?;
    let client = args.connect(&mut fetched.notes).await?;
    let mut served = None;
    if let Some(client) = &client {
        served = KnownKind::find(&args.kind, &KnownKind::served(client).await?)?;
        let wanted = served
            .as_ref()
            .map_or(Wanted::Nothing, |kind| Wanted::Kind(&kind.resource));
        fetched = fetched.with_cluster(client, wanted).await?;
    }
    let is_missing = client.is_some() && served.is_none();
    let kind = served.map_or_else(|| args.find_unserved(&fetched, is_missing), Ok)?;
    if is_missing {
        fetched
            .notes
            .push("the cluster does not serve this kind".into());
    }

    let report = Report::new(&kind, args.namespace.as_deref(), &fetched, client.is_some());
    let text = match args.output {
        Format::Text => report.to_string(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// A cluster that is merely the current one may be out of reach. One that a flag names may not.
    async fn connect(&self, notes: &mut Vec<String>) -> Result<Option<Client>> {
        if self.offline {
            return Ok(None);
        }
        let connect = async {
            let Some(client) = self.connection.client_if_configured().await? else {
                return Ok(None);
            };
            reach(&client).await.map(|()| Some(client))
        };
        match connect.await {
            Err(error) if !self.connection.is_explicit() => {
                notes.push(crate::client::one_line(&error));
                Ok(None)
            }
            outcome => outcome,
        }
    }

    fn find_unserved(&self, fetched: &Fetched, has_cluster: bool) -> Result<KnownKind> {
        let in_policies = fetched
            .policies
            .iter()
            .flat_map(|(_, policy)| policy.matches());
        let known = KnownKind::offline(in_policies.chain(Rulebook::catalog_matches()));
        KnownKind::find(&self.kind, &known)?
            .or_else(|| KnownKind::spelt_out(&self.kind))
            .with_context(|| {
                let lack = if has_cluster {
                    "the cluster has no kind"
                } else {
                    "without a cluster, there is no kind"
                };
                let why = fetched
                    .notes
                    .iter()
                    .map(|note| format!(" ({note})"))
                    .collect::<String>();
                format!(
                    "{lack} called {:?}{why}; write it out, as in Deployment or Widget.example.com",
                    self.kind
                )
            })
    }
}

/// Its JSON is what `-o json` prints.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    #[serde(skip)]
    name: String,
    group: &'a str,
    version: Option<&'a str>,
    kind: &'a str,
    namespace: Option<&'a str>,
    cluster_consulted: bool,
    /// False for the kinds that the webhook never sees.
    reviewed: bool,
    /// `None` when the schema is unknown.
    status_subresource: Option<bool>,
    stamp: &'static str,
    notes: Vec<String>,
    /// Highest rank first.
    rules: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    path: &'a str,
    treatment: String,
    source: &'a str,
    tier: &'static str,
    /// For a policy: its file, or `cluster`.
    origin: Option<String>,
    reason: Option<&'a str>,
}

impl<'a> Report<'a> {
    fn new(
        known: &'a KnownKind,
        namespace: Option<&'a str>,
        fetched: &'a Fetched,
        cluster_consulted: bool,
    ) -> Self {
        let kube::core::ApiResource {
            group,
            version,
            kind,
            ..
        } = &known.resource;
        let namespace = namespace.filter(|_| !known.is_cluster_scoped);
        let rules = fetched
            .rulebook
            .for_kind(group, version, kind, namespace.unwrap_or_default());
        let mut notes = fetched.notes.clone();
        for (_, policy) in fetched
            .policies
            .iter()
            .filter(|_| namespace.is_none() && !known.is_cluster_scoped)
        {
            let covers = |namespace: &str| {
                policy
                    .matches()
                    .iter()
                    .any(|entry| entry.covers(group, kind, namespace))
            };
            let listed = policy
                .matches()
                .iter()
                .flat_map(|entry| entry.namespaces.iter().flatten());
            if let Some(example) = listed
                .into_iter()
                .find(|namespace| covers(namespace))
                .filter(|_| !covers(""))
            {
                notes.push(format!(
                    "policy/{} applies only in some namespaces: try -n {example}",
                    policy.name()
                ));
            }
        }
        Self {
            name: known.name(),
            group,
            version: Some(version.as_str()).filter(|version| !version.is_empty()),
            kind,
            namespace,
            cluster_consulted,
            reviewed: !never_reviewed(group, kind),
            status_subresource: rules.has_status_subresource,
            stamp: match rules.stamping() {
                Stamping::On => "on",
                Stamping::Off => "off",
                Stamping::Copied => "copied",
            },
            notes,
            rules: rules.list().map(|rule| Line::new(rule, fetched)).collect(),
        }
    }
}

impl<'a> Line<'a> {
    fn new(rule: &'a CompiledRule, fetched: &Fetched) -> Self {
        let source = rule.source();
        let tier = match source.tier {
            Tier::Policy => "policy",
            Tier::Catalog => "catalog",
            Tier::Schema => "schema",
            Tier::Default => "default",
        };
        let owner = fetched
            .policies
            .iter()
            .find(|(_, policy)| policy.holds(rule));
        let origin = owner.map(|(file, _)| {
            file.as_ref()
                .map_or("cluster".into(), |file| file.display().to_string())
        });
        let (path, treatment, reason) = (rule.path(), rule.to_string(), source.reason.as_deref());
        Self {
            path,
            treatment,
            source: &source.name,
            tier,
            origin,
            reason,
        }
    }
}

impl Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text: &str| printable(text, MAX_SHOWN_CHARS);
        let version = self
            .version
            .map(|version| format!(" {version}"))
            .unwrap_or_default();
        let namespace = self
            .namespace
            .map(|namespace| format!(" in namespace {namespace}"))
            .unwrap_or_default();
        writeln!(
            f,
            "kind:     {}",
            shown(&format!("{}{version}{namespace}", self.name))
        )?;
        let cluster = if self.cluster_consulted {
            "consulted"
        } else {
            "not consulted, so its policies and CRDs are left out"
        };
        writeln!(f, "cluster:  {cluster}")?;
        let schema = match self.status_subresource {
            Some(true) => "known, with a status subresource",
            Some(false) => "known, with no status subresource",
            None => "unknown, so its quantities and list types are left out",
        };
        writeln!(f, "schema:   {schema}")?;
        writeln!(f, "stamp:    {}", self.stamp)?;
        if !self.reviewed {
            writeln!(
                f,
                "note:     the webhook never sees this kind; only the commands use these rules"
            )?;
        }
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "note:     {}", shown(note)))?;

        writeln!(
            f,
            "\nA rule beats those below it. A difference that no rule covers is significant."
        )?;
        for lines in self
            .rules
            .chunk_by(|a, b| (a.source, &a.origin) == (b.source, &b.origin))
        {
            let Line {
                source,
                tier,
                origin,
                reason,
                ..
            } = &lines[0];
            let origin = origin.as_deref().unwrap_or(tier);
            writeln!(
                f,
                "\n{}",
                shown(&if origin == *source {
                    origin.into()
                } else {
                    format!("{source} ({origin})")
                })
            )?;
            reason
                .iter()
                .try_for_each(|reason| writeln!(f, "  # {}", shown(reason)))?;
            let widths = lines.iter().map(|line| line.path.chars().count());
            let width = widths
                .filter(|width| *width <= MAX_PATH_COLUMN)
                .max()
                .unwrap_or_default();
            for line in lines {
                writeln!(
                    f,
                    "  {:width$}  {}",
                    shown(line.path),
                    shown(&line.treatment)
                )?;
            }
        }
        Ok(())
    }
}
