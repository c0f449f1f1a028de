//! `fixpoint hash`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

use super::input::{Ending, Event, Input};
use super::rule_sources::RuleSources;
use super::{Format, exit_status};
use crate::churn::revision::{ObjectId, Revision};
use crate::cli::terminal::{GREEN, PLAIN, RED, json_line, note, paint, print};
use crate::json::Document;
use crate::rules::{Rulebook, Stamping};
use crate::stamp;

#[derive(clap::Args)]
pub struct Args {
    /// YAML or JSON with any number of objects, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Compare each hash with the stamp that the object carries
    #[arg(long)]
    verify: bool,
    /// How to print each object
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    rules: RuleSources,
}

#[derive(Serialize)]
struct Hashed<'r> {
    object: &'r ObjectId,
    hash: String,
    stamp: Option<String>,
    state: &'static str,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let rulebook = args.rules.fetch().await?.rulebook;
    let (mut has_stale, mut has_missing) = (false, false);
    for file in &args.files {
        let mut input = Input::open(file, false)?;
        while let Some(batch) = input.next()? {
            for event in batch
                .events
                .iter()
                .filter(|_| batch.ending != Ending::Paused)
            {
                let Event::Seen(revision) = event else {
                    continue;
                };
                let hashed =
                    Hashed::new(revision, &rulebook).with_context(|| batch.place.clone())?;
                has_stale |= hashed.state == "stale";
                has_missing |= hashed.state == "missing";
                print(&hashed.render(&args)?)?;
            }
        }
    }
    if args.verify && has_stale && !args.rules.uses_cluster() {
        note(
            "a hash depends on the rules in force; --cluster-rules adds the cluster's schemas and policies",
        );
    }
    Ok(exit_status(args.verify && (has_stale || has_missing)))
}

impl<'r> Hashed<'r> {
    fn new(revision: &'r Revision, rulebook: &Rulebook) -> Result<Self> {
        let (object, rules) = (&revision.id, revision.id.rules(rulebook));
        let document = Document::parse(&revision.text)
            .with_context(|| format!("{object} is past fixpoint's limits"))?;
        let (hash, stamp) = (
            stamp::compute(document.root(), &rules),
            stamp::carried(document.root()).map(String::from),
        );
        let state = match &stamp {
            _ if revision.exemption.is_some() || rules.stamping() != Stamping::On => "exempt",
            Some(stamp) if *stamp == hash => "ok",
            Some(_) => "stale",
            None => "missing",
        };
        Ok(Self {
            object,
            hash,
            stamp,
            state,
        })
    }

    fn render(&self, args: &Args) -> Result<String> {
        let Self {
            object,
            hash,
            state,
            ..
        } = self;
        let style = match *state {
            "ok" => GREEN,
            "exempt" => PLAIN,
            _ => RED,
        };
        Ok(match args.output {
            Format::Json => json_line(self)?,
            Format::Text if args.verify => {
                format!("{}  {object}\n", paint(style, format_args!("{state:7}")))
            }
            Format::Text => format!("{hash}  {object}\n"),
        })
    }
}
