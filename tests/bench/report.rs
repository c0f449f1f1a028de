//! The results, as a Markdown table.

use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn heading() {
    println!("| measure | fixpoint | baseline | ratio | target |\n|---|--:|--:|--:|---|");
}

/// One row. `show` gives a figure its unit.
pub fn compare(
    measure: &str,
    ours: f64,
    baseline: f64,
    show: impl Fn(f64) -> String,
    target: Target,
) {
    let ratio = ours / baseline;
    let (target, is_met) = match target {
        Target::AtMost(limit) => (format!("≤ {limit}"), ratio <= limit),
        Target::AtLeast(limit) => (format!("≥ {limit}"), ratio >= limit),
        Target::None => (String::new(), true),
    };
    let (digits, missed) = (
        if ratio < 0.1 { 4 } else { 2 },
        if is_met { "" } else { ", **missed**" },
    );
    println!(
        "| {measure} | {} | {} | {ratio:.digits$} | {target}{missed} |",
        show(ours),
        show(baseline)
    );
}

pub fn memory(measure: &str, bytes: u64, limit_in_mib: u64) {
    let missed = if bytes <= limit_in_mib << 20 {
        ""
    } else {
        ", **missed**"
    };
    println!(
        "| {measure} | {} | | | ≤ {limit_in_mib} MiB{missed} |",
        mebibytes(bytes as f64)
    );
}

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

pub fn mebibytes(bytes: f64) -> String {
    format!("{:.1} MiB", bytes / f64::from(1 << 20))
}

pub fn count(count: f64) -> String {
    format!("{count:.0}")
}

pub fn size(bytes: usize) -> String {
    if bytes < 1_000_000 {
        format!("{:.0} kB", bytes as f64 / 1e3)
    } else {
        format!("{:.1} MB", bytes as f64 / 1e6)
    }
}

/// In seconds. The median is percentile 50.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    times.sort_unstable();
    times[(times.len() - 1) * percent / 100].as_secs_f64()
}
