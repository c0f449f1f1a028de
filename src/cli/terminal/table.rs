//! Tables without borders, as kubectl prints them.

use anstyle::Style;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};

use super::style::{BOLD, paint};

/// The spaces after each column.
const GAP: u16 = 2;

/// A table whose cells wrap when the terminal is too narrow.
pub struct Table {
    cells: comfy_table::Table,
    /// One for the heading, and one for each row.
    styles: Vec<Style>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let mut cells = comfy_table::Table::new();
        cells.load_style(presets::NOTHING).set_header(headings);
        cells.set_content_arrangement(ContentArrangement::Dynamic);
        for column in cells.column_iter_mut() {
            column.set_padding((0, GAP));
        }
        cells.set_constraints([ColumnConstraint::ContentWidth]);
        Self {
            cells,
            styles: vec![BOLD],
        }
    }

    /// Aligns the columns with these headings to the right, and keeps them from wrapping.
    #[must_use]
    pub fn with_numbers(mut self, headings: &[&str]) -> Self {
        let header = self.cells.header().into_iter();
        let all: Vec<_> = header.flat_map(|row| row.cell_iter()).cloned().collect();
        for (heading, column) in all.iter().zip(self.cells.column_iter_mut()) {
            if headings.contains(&heading.content().as_str()) {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        self
    }

    /// Adds a row of unpainted cells. The first must not be empty.
    pub fn add_row(&mut self, style: Style, cells: Vec<String>) {
        self.cells.add_row(cells);
        self.styles.push(style);
    }

    pub fn render(mut self, width: usize) -> String {
        if let Ok(width) = u16::try_from(width) {
            // The gap after the last column is trimmed.
            self.cells.set_width(width.saturating_add(GAP));
        }
        let mut styles = self.styles.into_iter();
        let mut style = Style::new();
        let mut text = String::new();
        for line in self.cells.lines() {
            // The first column never wraps, so a line that starts with a space continues a row.
            if !line.starts_with(' ') {
                style = styles.next().unwrap_or_default();
            }
            text += &paint(style, line.trim_end());
            text.push('\n');
        }
        text
    }
}
