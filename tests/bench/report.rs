//! The results, as a Markdown table.

/// What a figure counts.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match (self, figure) {
            (Self::Seconds, ..0.000_01) => format!("{:.1} µs", figure * 1e6),
            (Self::Seconds, ..0.001) => format!("{:.0} µs", figure * 1e6),
            (Self::Seconds, ..1.0) => format!("{:.2} ms", figure * 1e3),
            (Self::Seconds, _) => format!("{figure:.1} s"),
            (Self::Bytes, _) => format!("{:.1} MiB", figure / f64::from(1 << 20)),
            (Self::Count, _) => format!("{figure:.0}"),
        }
    }
}

pub fn heading() {
    println!("| measure | fixpoint | baseline | ratio |");
    println!("|---|--:|--:|--:|");
}

/// Prints a figure beside its baseline.
pub fn compare(measure: &str, ours: f64, baseline: f64, unit: Unit) {
    let ratio = ours / baseline;
    let digits = if ratio < 0.1 { 4 } else { 2 };
    let [ours, baseline] = [ours, baseline].map(|figure| unit.show(figure));
    println!("| {measure} | {ours} | {baseline} | {ratio:.digits$} |");
}

/// Prints a figure that has no baseline.
pub fn state(measure: &str, figure: f64, unit: Unit) {
    println!("| {measure} | {} | | |", unit.show(figure));
}

/// A size for the name of a measure.
pub fn size(bytes: usize) -> String {
    if bytes < 1_000_000 {
        format!("{:.0} kB", bytes as f64 / 1e3)
    } else {
        format!("{:.1} MB", bytes as f64 / 1e6)
    }
}
