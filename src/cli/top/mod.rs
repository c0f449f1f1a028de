//! `fixpoint top`.

mod report;
mod screen;
mod table;
mod targets;
mod watch;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};

use self::report::{Report, State};
use self::screen::Screen;
use self::watch::Watch;
use super::{Format, exit_status};
use crate::churn::suggest;
use crate::cli::terminal::{self, count, json_document, note, width_of};
use crate::client::Connection;
use crate::sources::{fetch_rulebook, reach};
use crate::value::parse_duration;

const DEFAULT_DURATION: Duration = Duration::from_secs(30);
/// One kind that does not answer must not keep the others waiting.
const FIRST_LISTS: Duration = Duration::from_secs(30);
const MIN_WRITES_FOR_A_RULE: usize = 3;
/// Loops and fights are all shown. This many other objects follow them.
const CALM_ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Such as deploy,widgets or deploy/web [default: every kind that the webhook would see]
    #[arg(value_name = "KIND[/NAME]", value_delimiter = ',')]
    kinds: Vec<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Watch every namespace, and cluster-scoped kinds
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only objects with these labels, such as app=web
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Report after this long, such as 30s or 5m [default: until Ctrl-C with a live table, otherwise 30s]
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    duration: Option<Duration>,
    /// Print a WritePolicy for churn that no rule covers; the table goes to standard error
    #[arg(long)]
    suggest: bool,
    /// How to print the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    /// A WritePolicy file, or a directory of them, to use beside the cluster's; may be repeated
    #[arg(long = "policy", value_name = "FILE_OR_DIR")]
    policies: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

fn duration(text: &str) -> Result<Duration> {
    parse_duration(text)
        .filter(|duration| !duration.is_zero())
        .context("expected a duration such as 30s or 5m")
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let client = args.connection.client().await?;
    let rules = fetch_rulebook(Some(&client), &args.policies).await?;
    let mut watch = Watch::start(targets::resolve(&client, &args).await?, args.suggest);
    let patience = Instant::now() + FIRST_LISTS;
    while !watch.has_listed() {
        let Ok(event) = tokio::time::timeout_at(patience, watch.next()).await else {
            break;
        };
        watch.take(event, &rules.rulebook)?;
    }
    watch.start_counting()?;

    let is_live = args.output == Format::Text
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let duration = args.duration.or((!is_live).then_some(DEFAULT_DURATION));
    let stop = stop(duration)?;
    if !is_live {
        let length = jiff::SignedDuration::try_from(duration.unwrap_or_default())?;
        let (objects, kinds) = (
            count(watch.histories().count(), "object"),
            count(watch.kinds(), "kind"),
        );
        terminal::aside(&format!("watching {objects} of {kinds} for {length:#}\n"));
    }
    let screen = is_live.then(Screen::open).transpose()?;
    let mut frames = interval(Duration::from_secs(1));
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    tokio::pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            _ = frames.tick() => if let Some(screen) = &screen {
                screen.draw(&Report::of(&watch, &rules.notes), args.all_namespaces)?;
            },
            event = watch.next() => watch.take(event, &rules.rulebook)?,
        }
    }
    drop(screen);

    let mut report = Report::of(&watch, &rules.notes);
    let written = || {
        report
            .objects
            .iter()
            .filter(|row| row.state != State::Quiet)
            .map(|row| row.history)
    };
    let suggestions = args
        .suggest
        .then(|| suggest::suggest(written(), &rules, MIN_WRITES_FOR_A_RULE));
    let findings = report.findings().count();
    let table = |width| {
        table::render(
            &report,
            args.all_namespaces,
            width,
            findings + CALM_ROWS,
            findings,
        )
    };
    match (args.output, suggestions) {
        (Format::Json, suggestions) => {
            report.suggestions = suggestions;
            terminal::print(&json_document(&report)?)?;
        }
        (Format::Text, Some(suggestions)) => {
            terminal::aside(&(table(width_of(io::stderr())) + "\n"));
            terminal::print(&suggest::as_yaml(&suggestions, written()))?;
        }
        (Format::Text, None) => terminal::print(&table(width_of(io::stdout())))?,
    }
    if args.output == Format::Text {
        report.notes.iter().for_each(|text| note(text));
    }
    // Silence must not pass for calm.
    if watch.errors > 0 {
        reach(&client).await?;
    }
    Ok(exit_status(findings > 0 && !args.suggest))
}

/// The time is up, or a signal asks for the report. Signals are caught from the moment that this returns.
fn stop(duration: Option<Duration>) -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (
        tokio::signal::windows::ctrl_c()?,
        tokio::signal::windows::ctrl_break()?,
    );
    let end = Instant::now() + duration.unwrap_or_default();
    Ok(async move {
        tokio::select! {
            () = sleep_until(end), if duration.is_some() => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
