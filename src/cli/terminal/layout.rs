//! Fits text to a width. Widths count a terminal's columns, of which some characters take two.

use unicode_truncate::{Alignment, UnicodeTruncateStr};
use unicode_width::UnicodeWidthStr;

/// The number of columns that the text takes.
pub fn length(text: &str) -> usize {
    text.width()
}

/// Adds spaces until the text takes at least `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    text.unicode_pad(width, Alignment::Left, false).into()
}

/// Shortens text by cutting out its middle, since names and paths differ most at their ends.
pub fn fit(text: &str, width: usize) -> String {
    if length(text) <= width {
        return text.into();
    }
    let room = width.saturating_sub(1);
    let (head, head_width) = text.unicode_truncate(room / 3);
    let (tail, _) = text.unicode_truncate_start(room - head_width);
    format!("{head}…{tail}")
}

/// Breaks lines at spaces, indents all but the first, and ends the last.
///
/// A word is never split, so that a name or a path can be copied.
pub fn wrap(text: &str, width: usize, indent: &str) -> String {
    let options = textwrap::Options::new(width)
        .subsequent_indent(indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(text, options) + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_takes_two_columns() {
        assert_eq!(pad("状態", 6), "状態  ");
        assert_eq!(fit("状態状態状態状態", 10), "状…態状態");
        assert_eq!(wrap("状態 状態 状態", 9, " "), "状態 状態\n 状態\n");
    }

    #[test]
    fn text_without_a_limit_stays_on_one_line() {
        assert_eq!(wrap("  a b-c", usize::MAX, " "), "  a b-c\n");
    }
}
