//! What the doctor found, as text and as JSON.

use std::fmt::Display;

use serde::Serialize;

use crate::cli::terminal::{DIM, GREEN, RED, YELLOW, count, pad, paint, wrap};
use crate::text::printable;

const MAX_TEXT_CHARS: usize = 2000;
const LEVEL_COLUMN: usize = 9;
const TOPIC_COLUMN: usize = 16;
const MAX_LISTED_NAMES: usize = 8;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Ok,
    /// It could not be looked at, usually for lack of a right.
    Unknown,
    Warning,
    /// Something is broken or would be harmed.
    Problem,
}

/// What a finding is about. Scripts go by these names.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Topic(pub &'static str);

#[derive(Serialize)]
pub(super) struct Finding {
    topic: Topic,
    pub level: Level,
    message: String,
    remedy: Option<String>,
}

impl Topic {
    pub fn ok(self, message: impl Display) -> Finding {
        self.finding(Level::Ok, message, None)
    }

    pub fn unknown(self, message: impl Display) -> Finding {
        self.finding(Level::Unknown, message, None)
    }

    pub fn warning(self, message: impl Display, remedy: impl Display) -> Finding {
        self.finding(Level::Warning, message, Some(remedy.to_string()))
    }

    pub fn problem(self, message: impl Display, remedy: impl Display) -> Finding {
        self.finding(Level::Problem, message, Some(remedy.to_string()))
    }

    fn finding(self, level: Level, message: impl Display, remedy: Option<String>) -> Finding {
        Finding {
            topic: self,
            level,
            message: printable(&message.to_string(), MAX_TEXT_CHARS),
            remedy: remedy.map(|remedy| printable(&remedy, MAX_TEXT_CHARS)),
        }
    }
}

/// Its JSON is what `-o json` prints.
#[derive(Serialize)]
pub(super) struct Report {
    namespace: Option<String>,
    pub problems: usize,
    warnings: usize,
    unknown: usize,
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(namespace: Option<String>, findings: Vec<Finding>) -> Self {
        let number_of = |level| findings.iter().filter(|it| it.level == level).count();
        Self {
            namespace,
            problems: number_of(Level::Problem),
            warnings: number_of(Level::Warning),
            unknown: number_of(Level::Unknown),
            findings,
        }
    }

    pub fn render(&self, width: usize) -> String {
        let indent = " ".repeat(LEVEL_COLUMN + TOPIC_COLUMN);
        let beside_columns = |text: &str| {
            let wrapped = wrap(&format!("{indent}{text}"), width, &indent);
            wrapped.trim_start().to_owned()
        };
        let mut text = String::new();
        for finding in &self.findings {
            let (style, level) = match finding.level {
                Level::Ok => (GREEN, "ok"),
                Level::Unknown => (DIM, "unknown"),
                Level::Warning => (YELLOW, "warning"),
                Level::Problem => (RED, "PROBLEM"),
            };
            text += &paint(style, pad(level, LEVEL_COLUMN));
            text += &pad(finding.topic.0, TOPIC_COLUMN);
            text += &beside_columns(&finding.message);
            if let Some(remedy) = &finding.remedy {
                text += &indent;
                text += &beside_columns(&format!("remedy: {remedy}"));
            }
        }
        let problems = count(self.problems, "problem");
        let warnings = count(self.warnings, "warning");
        text + &format!("\n{problems}, {warnings}, {} unknown\n", self.unknown)
    }
}

/// Such as `a, b, c and 20 more`.
pub(super) fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    let total = names.len();
    names.truncate(MAX_LISTED_NAMES);
    match total - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
