//! Checks a JSON text and finds where each of its objects and lists ends, in one pass.

/// An object or a list.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub bytes: usize,
    /// This span and all those inside it, which follow it in the index.
    pub spans: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub depth: usize,
    /// Each object, list and comma counts as one.
    pub values: usize,
}

pub(super) enum Fault {
    Syntax,
    TooDeep,
    TooManyValues,
}

#[derive(Debug)]
pub(super) struct Index {
    pub spans: Vec<Span>,
    /// As [`Limits::values`] counts them.
    pub values: usize,
}

/// Indexes a text that has no space around it.
pub(super) fn index(text: &str, limits: Limits) -> Result<Index, Fault> {
    let spans = Vec::with_capacity(text.len().min(1 << 20) / 48);
    let mut scanner = Scanner {
        bytes: text.as_bytes(),
        limits,
        index: Index { spans, values: 0 },
    };
    let end = scanner.value(0, 0)?;
    if end == text.len() {
        Ok(scanner.index)
    } else {
        Err(Fault::Syntax)
    }
}

/// Each method is given the position at which something starts, and returns the one after its end.
struct Scanner<'a> {
    bytes: &'a [u8],
    limits: Limits,
    index: Index,
}

impl Scanner<'_> {
    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.bytes.get(at) {
            Some(b'"') => self.string(at),
            Some(b'{') => self.container(at, b'}', depth),
            Some(b'[') => self.container(at, b']', depth),
            Some(b't') => self.word(at, b"true"),
            Some(b'f') => self.word(at, b"false"),
            Some(b'n') => self.word(at, b"null"),
            _ => self.number(at),
        }
    }

    fn container(&mut self, start: usize, closer: u8, depth: usize) -> Result<usize, Fault> {
        if depth == self.limits.depth {
            return Err(Fault::TooDeep);
        }
        let own_span = self.index.spans.len();
        self.index.spans.push(Span { bytes: 0, spans: 0 });
        self.count_value()?;

        let mut at = self.space(start + 1);
        if self.bytes.get(at) != Some(&closer) {
            loop {
                if closer == b'}' {
                    at = self.key(at)?;
                }
                at = self.value(at, depth + 1)?;
                at = self.space(at);
                match self.bytes.get(at) {
                    Some(b',') => self.count_value()?,
                    Some(byte) if *byte == closer => break,
                    _ => return Err(Fault::Syntax),
                }
                at = self.space(at + 1);
            }
        }
        let end = at + 1;
        self.index.spans[own_span] = Span {
            bytes: end - start,
            spans: self.index.spans.len() - own_span,
        };
        Ok(end)
    }

    #[inline(always)]
    fn count_value(&mut self) -> Result<(), Fault> {
        self.index.values += 1;
        if self.index.values > self.limits.values {
            Err(Fault::TooManyValues)
        } else {
            Ok(())
        }
    }

    /// A key, its colon, and the space after each.
    #[inline(always)]
    fn key(&self, at: usize) -> Result<usize, Fault> {
        if self.bytes.get(at) != Some(&b'"') {
            return Err(Fault::Syntax);
        }
        let colon = self.space(self.string(at)?);
        if self.bytes.get(colon) != Some(&b':') {
            return Err(Fault::Syntax);
        }
        Ok(self.space(colon + 1))
    }

    #[inline(always)]
    fn string(&self, start: usize) -> Result<usize, Fault> {
        let stop = end_of_plain_text(self.bytes, start + 1);
        if self.bytes.get(stop) == Some(&b'"') {
            Ok(stop + 1)
        } else {
            self.unusual_string(start)
        }
    }

    /// serde_json checks the escapes. It also refuses half a surrogate pair, which passes for JSON
    /// but cannot be compared as text.
    #[cold]
    fn unusual_string(&self, start: usize) -> Result<usize, Fault> {
        let rest = &self.bytes[start..];
        let (length, _) = scan_string(rest);
        let string = rest.get(..length).ok_or(Fault::Syntax)?;
        serde_json::from_slice::<String>(string).map_err(|_| Fault::Syntax)?;
        Ok(start + length)
    }

    fn word(&self, at: usize, word: &[u8]) -> Result<usize, Fault> {
        if self.bytes[at..].starts_with(word) {
            Ok(at + word.len())
        } else {
            Err(Fault::Syntax)
        }
    }

    fn number(&self, start: usize) -> Result<usize, Fault> {
        let is_one_of =
            |at: usize, bytes: &[u8]| self.bytes.get(at).is_some_and(|byte| bytes.contains(byte));
        let whole = start + usize::from(is_one_of(start, b"-"));
        let mut at = if is_one_of(whole, b"0") {
            whole + 1
        } else {
            self.digits(whole)?
        };
        if is_one_of(at, b".") {
            at = self.digits(at + 1)?;
        }
        if is_one_of(at, b"eE") {
            at = self.digits(at + 1 + usize::from(is_one_of(at + 1, b"+-")))?;
        }
        Ok(at)
    }

    /// At least one.
    fn digits(&self, start: usize) -> Result<usize, Fault> {
        let rest = self.bytes.get(start..).unwrap_or_default();
        match rest.iter().take_while(|byte| byte.is_ascii_digit()).count() {
            0 => Err(Fault::Syntax),
            count => Ok(start + count),
        }
    }

    #[inline(always)]
    fn space(&self, mut at: usize) -> usize {
        while matches!(self.bytes.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            at += 1;
        }
        at
    }
}

/// The position of the first quote, backslash or control character from `at` on, or of the end.
///
/// It looks at eight bytes at a time. Most strings are short keys, for which a call to `memchr`
/// costs more than the search.
#[inline(always)]
fn end_of_plain_text(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        // Sets the high bit of the first byte that is below the limit, and perhaps of later ones.
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word;
        let equal_to = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let stops = (equal_to(b'"') | equal_to(b'\\') | below(word, 0x20)) & (ONES << 7);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..0x20);
    at + bytes
        .get(at..)
        .unwrap_or_default()
        .iter()
        .take_while(is_plain)
        .count()
}

/// The length, with quotes, of the string that starts `bytes`, and whether it has an escape.
#[inline]
pub(super) fn scan_string(bytes: &[u8]) -> (usize, bool) {
    let stop = end_of_plain_text(bytes, 1);
    if bytes.get(stop) == Some(&b'"') {
        return (stop + 1, false);
    }
    (end_of_escaped_string(bytes, stop), true)
}

fn end_of_escaped_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes
        .get(at..)
        .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
    {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}
