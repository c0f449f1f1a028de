//! `fixpoint explain`.

mod render;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use self::render::Entry;
use super::input::{Batch, Ending, Event, Input, Tail};
use super::rule_sources::RuleSources;
use super::{Format, exit_status};
use crate::churn::history::History;
use crate::churn::revision::{ObjectId, Revision};
use crate::churn::step::Step;
use crate::churn::suggest;
use crate::cli::terminal::{self, count, json_line, note, width_of, wrap};
use crate::judge::Verdict;
use crate::sources::Fetched;

#[derive(clap::Args)]
pub struct Args {
    /// The older revision, or a whole stream; YAML or JSON, or - for standard input
    file: PathBuf,
    /// The newer revision
    new: Option<PathBuf>,
    /// Print a WritePolicy for churn that no rule covers; the rest goes to standard error
    #[arg(long)]
    suggest: bool,
    /// What makes the exit status 1 [default: churn, or never with --suggest]
    #[arg(long, value_enum, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// How to print each write
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    rules: RuleSources,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum FailOn {
    /// A write that changes nothing that matters, or a fight
    Churn,
    /// A significant difference, or an object that came or went
    Change,
    /// Only errors fail
    Never,
}

struct Session<'a> {
    args: &'a Args,
    rules: Fetched,
    objects: BTreeMap<ObjectId, History>,
    /// Objects that have been deleted after a fight, or with writes to draw suggestions from.
    gone: Vec<History>,
    verdicts: BTreeMap<&'static str, u64>,
    has_churn: bool,
    has_change: bool,
    /// What has been printed ahead for a document whose end has not come yet.
    previewed: String,
}

/// Deleted objects must not add up in a stream that runs for days.
const MAX_GONE: usize = 100;

pub async fn run(args: Args) -> Result<ExitCode> {
    let (objects, gone, verdicts, previewed) = Default::default();
    let rules = args.rules.fetch().await?;
    let mut session = Session {
        args: &args,
        rules,
        objects,
        gone,
        verdicts,
        has_churn: false,
        has_change: false,
        previewed,
    };
    let read = match &args.new {
        Some(new) => session.compare(&args.file, new),
        None => session.follow(&args.file),
    };
    // What came before a broken document still stands.
    let concluded = if read.is_ok() || !session.verdicts.is_empty() {
        session.conclude()
    } else {
        Ok(())
    };
    read.and(concluded)?;
    Ok(exit_status(
        match args.fail_on.unwrap_or(if args.suggest {
            FailOn::Never
        } else {
            FailOn::Churn
        }) {
            FailOn::Churn => {
                session.has_churn
                    || session
                        .histories()
                        .any(|history| history.fights().next().is_some())
            }
            FailOn::Change => session.has_change,
            FailOn::Never => false,
        },
    ))
}

/// The last revision of each object in a file, and how the file ends.
fn read_whole(path: &Path) -> Result<BTreeMap<ObjectId, (Revision, Ending, String)>> {
    let (mut input, mut objects) = (Input::open(path, false)?, BTreeMap::new());
    while let Some(Batch {
        events,
        ending,
        place,
    }) = input.next()?
    {
        let ending = if events.len() > 1 && ending != Ending::Paused {
            Ending::Complete
        } else {
            ending
        };
        for event in events.into_iter().filter(|_| ending != Ending::Paused) {
            match event {
                Event::Seen(revision) => {
                    _ = objects.insert(revision.id.clone(), (revision, ending, place.clone()))
                }
                Event::Deleted(revision) => _ = objects.remove(&revision.id),
                Event::Failed(_) => {}
            }
        }
    }
    Ok(objects)
}

impl Session<'_> {
    fn compare(&mut self, old: &Path, new: &Path) -> Result<()> {
        if old == new && old == Path::new("-") {
            bail!("only one of the two can be standard input");
        }
        let (mut old, new) = (read_whole(old)?, read_whole(new)?);
        // One object a side is meant to be compared, whatever it is called.
        let is_pair = old.len() == 1 && new.len() == 1;
        for (id, (revision, ending, place)) in new {
            match if is_pair {
                old.pop_first().map(|(_, found)| found)
            } else {
                old.remove(&id)
            } {
                Some((before, ..)) if before.id.kind != id.kind => {
                    bail!("cannot compare {} with {id}", before.id)
                }
                Some((before, ..)) => {
                    // Two files may just as well differ in their last field.
                    if ending == Ending::InLine {
                        ending.check(&before, &revision, &place)?;
                    }
                    self.objects.insert(id, History::new(before));
                    self.write(revision)?;
                }
                None => self.came_or_went(&revision, "created")?,
            }
        }
        old.values()
            .try_for_each(|(revision, ..)| self.came_or_went(revision, "deleted"))
    }

    fn follow(&mut self, path: &Path) -> Result<()> {
        let mut input = Input::open(path, true)?;
        while let Some(Batch {
            events,
            ending,
            place,
        }) = input.next()?
        {
            let pair = match &events[..] {
                [Event::Seen(revision)] => self.previous(revision).zip(Some(revision)),
                _ => None,
            };
            if ending == Ending::Paused {
                let looks_whole = pair.is_none_or(|(old, new)| Tail::of(old, new) != Tail::Missing);
                if looks_whole || input.stays_paused() {
                    self.preview(&events)?;
                }
                continue;
            }
            if let Some((previous, revision)) = pair {
                ending.check(previous, revision, &place)?;
            }
            events
                .into_iter()
                .try_for_each(|event| self.take(event))
                .with_context(|| place)?;
            self.previewed.clear();
        }
        Ok(())
    }

    fn previous(&self, revision: &Revision) -> Option<&Revision> {
        self.objects
            .get(&revision.id)
            .map(|history| &*history.latest)
            .filter(|previous| revision.continues(previous))
    }

    /// Shows a write at once, and counts it only when its document has ended.
    fn preview(&mut self, events: &[Event]) -> Result<()> {
        let text = match events {
            [Event::Deleted(revision)] => self.render(&Entry::lifecycle(revision, "deleted"))?,
            [Event::Seen(new)] => {
                let Some(old) = self.previous(new).filter(|old| !is_repeat(old, new)) else {
                    return Ok(());
                };
                let Ok(step) = Step::between(old, new, &new.id.rules(&self.rules.rulebook)) else {
                    return Ok(());
                };
                self.render(&Entry::write(old, new, &step))?
            }
            _ => return Ok(()),
        };
        self.show(&text)?;
        self.previewed = text;
        Ok(())
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Failed(cause) => note(&format!(
                "the watch failed, so writes may be missing: {cause}"
            )),
            Event::Deleted(revision) => {
                self.retire(&revision.id);
                self.came_or_went(&revision, "deleted")?;
            }
            Event::Seen(revision) => match self.previous(&revision) {
                Some(previous) if is_repeat(previous, &revision) => {}
                Some(_) => self.write(revision)?,
                None => {
                    if self.retire(&revision.id) {
                        self.came_or_went(&revision, "created")?;
                    }
                    self.objects
                        .insert(revision.id.clone(), History::new(revision));
                }
            },
        }
        Ok(())
    }

    /// Whether the object was known.
    fn retire(&mut self, id: &ObjectId) -> bool {
        let Some(history) = self.objects.remove(id) else {
            return false;
        };
        if self.gone.len() < MAX_GONE && (history.fights().next().is_some() || self.args.suggest) {
            self.gone.push(history);
        }
        true
    }

    fn write(&mut self, revision: Revision) -> Result<()> {
        let rules = revision.id.rules(&self.rules.rulebook);
        let history = self
            .objects
            .get_mut(&revision.id)
            .context("no earlier revision")?;
        let old = history.latest.clone();
        let step = history.record(revision, &rules, Duration::ZERO, self.args.suggest)?;
        let new = history.latest.clone();
        let entry = Entry::write(&old, &new, &step);
        self.has_churn |= step.is_held() || entry.is_empty_write();
        self.has_change |= step.verdict == Verdict::Significant;
        *self.verdicts.entry(step.verdict.as_str()).or_default() += 1;
        self.show(&self.render(&entry)?)
    }

    fn came_or_went(&mut self, revision: &Revision, what: &'static str) -> Result<()> {
        self.has_change = true;
        *self.verdicts.entry(what).or_default() += 1;
        self.show(&self.render(&Entry::lifecycle(revision, what))?)
    }

    fn render(&self, entry: &Entry<'_>) -> Result<String> {
        Ok(match self.args.output {
            Format::Text => entry.text(self.width()),
            Format::Json => json_line(&entry.json()?)?,
        })
    }

    fn is_aside(&self) -> bool {
        self.args.suggest && self.args.output == Format::Text
    }

    fn width(&self) -> usize {
        if self.is_aside() {
            width_of(io::stderr())
        } else {
            width_of(io::stdout())
        }
    }

    fn show(&mut self, text: &str) -> Result<()> {
        let previewed = std::mem::take(&mut self.previewed);
        if previewed == text {
            return Ok(());
        }
        if !previewed.is_empty() {
            note(
                "the stream paused inside a document, so what follows replaces the last write shown",
            );
        }
        if self.is_aside() {
            terminal::aside(text);
            return Ok(());
        }
        Ok(terminal::print(text)?)
    }

    fn histories(&self) -> impl Iterator<Item = &History> {
        self.objects.values().chain(&self.gone)
    }

    fn conclude(&mut self) -> Result<()> {
        self.previewed.clear();
        let suggestions = self
            .args
            .suggest
            .then(|| suggest::suggest(self.histories(), &self.rules, 1));
        let fights = self
            .histories()
            .flat_map(|history| history.fights().map(|fight| (&history.latest.id, fight)));
        if self.args.output == Format::Json {
            let fights = fights.map(
                |(id, fight)| json!({"object": id, "path": fight.path, "managers": fight.managers}),
            );
            let fights: Vec<_> = fights.collect();
            let summary = json!({"type": "summary", "verdicts": self.verdicts, "fights": fights, "suggestions": suggestions});
            return self.show(&json_line(&summary)?);
        }
        let counts: Vec<_> = self
            .verdicts
            .iter()
            .map(|(verdict, writes)| format!("{writes} {verdict}"))
            .collect();
        let mut lines = match self.verdicts.values().sum() {
            0u64 => vec![format!(
                "No writes: {}, none with a second revision.",
                count(self.objects.len(), "object")
            )],
            1 => Vec::new(),
            writes => vec![format!("{writes} writes: {}.", counts.join(", "))],
        };
        lines.extend(fights.map(|(id, fight)| format!("Fight over {id}: {}", fight.advice())));
        let gap = if lines.is_empty() || self.verdicts.is_empty() {
            ""
        } else {
            "\n"
        };
        let summary = lines.iter().fold(gap.to_owned(), |text, line| {
            text + &wrap(line, self.width(), "  ")
        });
        self.show(&summary)?;
        if let Some(suggestions) = suggestions {
            terminal::print(&suggest::as_yaml(&suggestions, self.histories()))?;
        }
        Ok(())
    }
}

/// A watch that starts again sends what it has sent before.
fn is_repeat(old: &Revision, new: &Revision) -> bool {
    old.resource_version.is_some() && old.text == new.text
}
