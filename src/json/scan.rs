//! Finds where a value ends.

/// An object or a list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub bytes: usize,
    /// This span and all those inside it, which follow it in the index.
    pub spans: usize,
}

/// The length, with quotes, of the string that starts `bytes`, and whether it has an escape.
#[inline]
pub(super) fn scan_string(bytes: &[u8]) -> (usize, bool) {
    // Most strings are short keys, for which a call to `memchr` costs more than the search.
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for at in [1, 9, 17] {
        let Some(word) = bytes
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .map(|word| u64::from_le_bytes(*word))
        else {
            break;
        };
        let [quotes, escapes] = [b'"', b'\\'].map(|byte| {
            // The lowest bit that this leaves is in the first byte that matches.
            let zeroed = word ^ (ONES * u64::from(byte));
            zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
        });
        if quotes.trailing_zeros() < escapes.trailing_zeros() {
            return (at + quotes.trailing_zeros() as usize / 8 + 1, false);
        } else if escapes != 0 {
            break;
        }
    }
    scan_any_string(bytes)
}

fn scan_any_string(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut has_escape) = (1, false);
    while let Some(found) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[at + found] == b'"' {
            return (at + found + 1, has_escape);
        }
        (at, has_escape) = (at + found + 2, true);
    }
    (bytes.len(), has_escape)
}
