//! Shortens values so that what differs stays in view. Room is counted in columns.

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::text::printable;

const ELLIPSIS: &str = "...";
const ARROW: &str = " -> ";

/// Printable text that fits the room, with an ellipsis if its end is cut.
pub fn shorten(text: &str, room: usize) -> String {
    let text = printable(text, room);
    if text.width() <= room {
        return text;
    }
    let (start, _) = text.unicode_truncate(room.saturating_sub(ELLIPSIS.len()));
    format!("{start}{ELLIPSIS}")
}

/// Such as `1 -> 2`. Long values lose the start that they have in common.
pub fn side_by_side(old: &str, new: &str, room: usize) -> String {
    let room = room.saturating_sub(ARROW.len()) / 2;
    let skipped = common_start_to_skip(old, new, room);
    let excerpt = |text: &str| match skipped {
        0 => shorten(text, room),
        _ => shorten(&format!("{ELLIPSIS}{}", &text[skipped..]), room),
    };
    format!("{}{ARROW}{}", excerpt(old), excerpt(new))
}

/// How many bytes to leave out, so that the first difference is near the middle of the room.
fn common_start_to_skip(old: &str, new: &str, room: usize) -> usize {
    let pairs = old.chars().zip(new.chars());
    let common = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8());
    let common = &old[..common.sum()];
    let to_centre = (common.width() + ELLIPSIS.len()).saturating_sub(room / 2);
    let longest = old.width().max(new.width());
    let to_show_the_end = (longest + ELLIPSIS.len()).saturating_sub(room);
    let columns = to_centre.min(to_show_the_end);
    // Skipping less than the ellipsis takes would gain nothing.
    if columns <= ELLIPSIS.len() {
        return 0;
    }
    let (kept, _) = common.unicode_truncate_start(common.width().saturating_sub(columns));
    common.len() - kept.len()
}
