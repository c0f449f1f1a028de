//! The report for people.

use anstyle::Style;

use super::report::{Report, Row, State};
use crate::cli::terminal::{BOLD, DIM, PLAIN, RED, YELLOW, count, fit, length, paint, shown, wrap};

const HEADINGS: [&str; 7] = [
    "STATE",
    "NAMESPACE",
    "OBJECT",
    "WRITES/MIN",
    "HELD",
    "MANAGER",
    "FIELDS",
];
const NAMESPACE: usize = 1;
const NUMBERS: [usize; 2] = [3, 4];
const FIELDS: usize = 6;
const MIN_FIELD_COLUMN: usize = 19;
const GAP: &str = "  ";
/// Further fields are named only while the list stays this short.
const MAX_FIELD_LIST: usize = 32;

/// A summary, the first `rows` objects, and advice on the first `advised` of them.
pub fn render(
    report: &Report<'_>,
    has_namespaces: bool,
    width: usize,
    rows: usize,
    advised: usize,
) -> String {
    let in_state = |state| {
        report
            .objects
            .iter()
            .filter(|row| row.state == state)
            .count()
    };
    let summary = format!(
        "{}, {}: {} to {} of {} in {:#}",
        count(in_state(State::Loop), "loop"),
        count(in_state(State::Fight), "fight"),
        count(report.writes, "write"),
        report.objects.len(),
        count(report.watched_objects, "object"),
        jiff::SignedDuration::from_secs(report.seconds.round() as i64),
    );
    let mut text = wrap(&summary, width, "");
    if report.objects.is_empty() {
        return text;
    }
    let rows = &report.objects[..rows.min(report.objects.len())];
    let lines: Vec<_> = [(HEADINGS.map(String::from), BOLD)]
        .into_iter()
        .chain(rows.iter().map(cells))
        .collect();
    let columns: Vec<_> = (0..FIELDS)
        .filter(|column| has_namespaces || *column != NAMESPACE)
        .collect();
    let widest = |column: usize| {
        lines
            .iter()
            .map(|(cells, _)| length(&cells[column]))
            .max()
            .unwrap_or(0)
    };
    let mut widths: Vec<_> = columns.iter().map(|column| widest(*column)).collect();
    let used = |widths: &[usize]| widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1);
    while used(&widths) > width {
        widths
            .iter_mut()
            .max()
            .into_iter()
            .for_each(|widest| *widest -= 1);
    }
    // People copy names, so the fields move to a second line before a name is cut.
    let room = width.saturating_sub(used(&widths) + GAP.len());
    let (is_stacked, indent) = (
        room < MIN_FIELD_COLUMN.min(widest(FIELDS)),
        widths[0] + 2 * GAP.len(),
    );
    text.push('\n');
    for (index, (cells, style)) in lines.iter().enumerate() {
        let style_at = |column| {
            if index == 0 || column == 0 || *style == DIM {
                *style
            } else {
                PLAIN
            }
        };
        let painted = columns.iter().zip(&widths).map(|(&column, &width)| {
            let cell = fit(&cells[column], width);
            let cell = if NUMBERS.contains(&column) {
                format!("{cell:>width$}")
            } else {
                format!("{cell:width$}")
            };
            paint(style_at(column), cell)
        });
        text += &painted.collect::<Vec<_>>().join(GAP);
        text += &match is_stacked {
            true if index == 0 => "\n".into(),
            true => format!(
                "\n{:indent$}{}\n",
                "",
                paint(style_at(FIELDS), tail(&cells[FIELDS], width - indent))
            ),
            false => format!(
                "{GAP}{}\n",
                paint(style_at(FIELDS), tail(&cells[FIELDS], room))
            ),
        };
    }
    if let more @ 1.. = report.objects.len() - rows.len() {
        text += &format!("and {more} more; -o json lists all\n");
    }
    text + &advice(report, width, advised)
}

/// A path tells most at its end.
fn tail(text: &str, width: usize) -> String {
    match length(text).checked_sub(width) {
        Some(excess @ 1..) => ['…']
            .into_iter()
            .chain(text.chars().skip(excess + 1))
            .collect(),
        _ => text.into(),
    }
}

/// A hundred objects of one controller need its advice once.
fn advice(report: &Report<'_>, width: usize, most: usize) -> String {
    let mut groups: Vec<(&Row<'_>, usize)> = Vec::new();
    for row in report.findings() {
        match groups.iter().position(|(first, _)| {
            first.advice == row.advice && first.object.kind == row.object.kind
        }) {
            Some(index) => groups[index].1 += 1,
            None if groups.len() < most => groups.push((row, 0)),
            None => {}
        }
    }
    let lines = groups.iter().map(|(row, others)| {
        let others = if *others > 0 {
            format!(" and {others} more")
        } else {
            String::new()
        };
        wrap(
            &format!(
                "{}{others}: {}",
                row.object.short(),
                row.advice.as_deref().unwrap_or_default()
            ),
            width,
            "  ",
        )
    });
    lines.fold(
        if groups.is_empty() { "" } else { "\n" }.to_owned(),
        |text, line| text + &line,
    )
}

fn cells(row: &Row<'_>) -> ([String; HEADINGS.len()], Style) {
    let (state, style) = match row.state {
        State::Fight => ("fight", RED),
        State::Loop => ("loop", YELLOW.bold()),
        State::Active => ("active", PLAIN),
        State::Quiet => ("quiet", DIM),
    };
    let managers = match row.fight {
        Some(fight) => format!(
            "{} vs {}",
            shown(&fight.managers[0]),
            shown(&fight.managers[1])
        ),
        None => list(row.managers.iter().map(|manager| manager.name), 0),
    };
    let fought_over = row.fight.map(|fight| &*fight.path);
    let others = row
        .fields
        .iter()
        .map(|field| field.path)
        .filter(|path| Some(*path) != fought_over);
    let cells = [
        state.into(),
        if row.object.namespace.is_empty() {
            "-".into()
        } else {
            shown(&row.object.namespace)
        },
        row.object.short(),
        format!("{:.0}", row.writes_per_minute),
        format!("{}%", row.held * 100 / row.writes.max(1)),
        managers,
        list(fought_over.into_iter().chain(others), MAX_FIELD_LIST),
    ];
    (cells, style)
}

/// The first name, those that fit after it, and the number of the rest.
fn list<'a>(names: impl Iterator<Item = &'a str>, room: usize) -> String {
    let mut names = names.map(shown).peekable();
    let mut text = names.next().unwrap_or_else(|| "-".into());
    while let Some(name) = names.next_if(|name| length(&text) + 2 + length(name) <= room) {
        text = format!("{text}, {name}");
    }
    match names.count() {
        0 => text,
        rest => format!("{text} +{rest}"),
    }
}
