//! Times, as controllers write them.

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::decimal::Decimal;

/// The length of `20260301T10Z`, the shortest way to write a date and a time of day.
const SHORTEST_TIMESTAMP: usize = 11;

/// RFC 3339, RFC 1123, and what Go's `String`, chrono's `to_string` and Python's `isoformat` print.
/// A time with no zone is taken as UTC. A bare date is not a timestamp.
pub(crate) fn parse_timestamp(text: &str) -> Option<Timestamp> {
    // Most texts that come here are not times, and a parser's error costs an allocation.
    let bytes = text.as_bytes();
    if bytes.len() < SHORTEST_TIMESTAMP {
        return None;
    }
    if bytes[3] == b',' {
        return DateTimeParser::new().parse_timestamp(text).ok();
    }
    if !bytes[..4].iter().all(u8::is_ascii_digit) {
        return None;
    }
    if let Ok(timestamp) = text.parse() {
        return Some(timestamp);
    }
    let rfc_3339 = match text.splitn(4, ' ').collect::<Vec<_>>()[..] {
        [date_and_time] => format!("{date_and_time}Z"),
        [date, time] | [date, time, "UTC"] => format!("{date}T{time}Z"),
        [date, time, offset, ..] => format!("{date}T{time}{offset}"),
        [] => return None,
    };
    rfc_3339.parse().ok()
}

/// A Unix time between the years 2001 and 2286. The number of its digits says whether it counts
/// seconds, milliseconds, microseconds or nanoseconds.
pub(crate) fn parse_unix_time(text: &str) -> Option<Timestamp> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let to_nanoseconds = match digits {
        10 => 9,
        13 => 6,
        16 => 3,
        19 => 0,
        _ => return None,
    };
    let nanoseconds = Decimal::parse(text)?
        .times(1, to_nanoseconds)?
        .count_of(0)?;
    Timestamp::from_nanosecond(nanoseconds).ok()
}

#[cfg(test)]
mod tests {
    use super::{parse_timestamp, parse_unix_time};

    #[test]
    fn reads_unix_time_in_each_unit() {
        for text in [
            "1772359200.5",
            "1772359200500",
            "1772359200500000",
            "1772359200500000000",
        ] {
            assert_eq!(
                parse_unix_time(text),
                "2026-03-01T10:00:00.5Z".parse().ok(),
                "{text}"
            );
        }
        for text in ["", "42", "17723592005", "-1772359200", "1772359200s"] {
            assert_eq!(parse_unix_time(text), None, "{text}");
        }
    }

    #[test]
    fn reads_what_controllers_print() {
        let spellings = [
            "2026-03-01T12:00:00+02:00",
            "2026-03-01T10:00:00.000000",
            "2026-03-01 10:00:00",
            "2026-03-01 10:00:00 UTC",
            "2026-03-01 11:00:00 +0100 CET m=+0.25",
            "Sun, 01 Mar 2026 10:00:00 GMT",
        ];
        for text in spellings {
            assert_eq!(
                parse_timestamp(text),
                "2026-03-01T10:00:00Z".parse().ok(),
                "{text}"
            );
        }
        for text in [
            "",
            "2026-03-01",
            "20260301",
            "1772359200",
            "2026-03-01 10:00:00 failed",
            "2026-03-01T10:00:00Z failed",
        ] {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }
}
