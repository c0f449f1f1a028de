//! Text from objects, made safe to show.

/// One line of at most `max_chars` characters and an ellipsis, in which whatever could start a
/// line, drive a terminal or reverse the text is written as an escape.
pub fn printable(text: &str, max_chars: usize) -> String {
    if text.len() <= max_chars && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len().min(max_chars));
    let mut count = 0;
    for character in text.chars() {
        let is_safe = is_printable(character);
        count += if is_safe {
            1
        } else {
            character.escape_default().len()
        };
        if count > max_chars {
            shown.push_str("...");
            break;
        }
        if is_safe {
            shown.push(character)
        } else {
            shown.extend(character.escape_default())
        }
    }
    shown
}

pub(crate) fn is_printable(character: char) -> bool {
    let sets_direction = matches!(character, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}');
    let isolates_direction = matches!(character, '\u{2066}'..='\u{2069}');
    let ends_line = matches!(character, '\u{2028}' | '\u{2029}');
    !(character.is_control() || sets_direction || isolates_direction || ends_line)
}

#[cfg(test)]
mod tests {
    use super::printable;

    #[test]
    fn escapes_what_could_forge_a_line_and_cuts_at_a_character() {
        assert_eq!(
            printable("a\nb\u{1b}[2J\u{85}\u{202e}", 80),
            r"a\nb\u{1b}[2J\u{85}\u{202e}"
        );
        assert_eq!(printable("héllo wörld", 8), "héllo wö...");
        assert_eq!(printable("exact", 5), "exact");
    }
}
