//! Durations in Go's syntax.

use std::time::Duration;

use super::decimal::Decimal;

/// Reads a duration in Go's syntax, such as `90s` or `1h30m`. `None` for a negative one.
pub fn parse_duration(text: &str) -> Option<Duration> {
    u64::try_from(duration_nanos(text)?)
        .ok()
        .map(Duration::from_nanos)
}

/// `None` also where Go would round: below a nanosecond.
pub(crate) fn duration_nanos(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0_i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let starts_number = |character: char| character.is_ascii_digit() || character == '.';
        let (number, after) =
            Decimal::parse_prefix(rest).filter(|_| rest.starts_with(starts_number))?;
        let (unit, next_term) = after.split_at(after.find(starts_number).unwrap_or(after.len()));
        rest = next_term;
        let (factor, exponent) = match unit {
            "ns" => (1, 0),
            "us" | "\u{b5}s" | "\u{3bc}s" => (1, 3),
            "ms" => (1, 6),
            "s" => (1, 9),
            "m" => (60, 9),
            "h" => (3600, 9),
            _ => return None,
        };
        total = total.checked_add(number.times(factor, exponent)?.count_of(0)?)?;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::duration_nanos;

    #[test]
    fn reads_go_syntax() {
        const SECOND: i64 = 1_000_000_000;
        let valid = [
            ("0", 0),
            ("8760h0m0s", 8760 * 3600 * SECOND),
            ("1.5h", 5400 * SECOND),
            ("-1m30s", -90 * SECOND),
            ("+.5ms2µs", 502_000),
        ];
        for (text, nanos) in valid {
            assert_eq!(duration_nanos(text), Some(nanos), "{text}");
        }
        for text in [
            "", "-", "5", "1d", "1h-5m", "--1s", "1 s", "s", ".s", "1e3s", "0.5ns", "2562048h",
        ] {
            assert_eq!(duration_nanos(text), None, "{text}");
        }
    }
}
