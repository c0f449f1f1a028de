use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// RFC 3339, RFC 1123, and what Go's `String`, chrono's `to_string` and Python's `isoformat` print.
/// A time with no zone is taken as UTC. A bare date is no timestamp.
pub(crate) fn parse_timestamp(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| {
        let rfc_3339 = match text.splitn(4, ' ').collect::<Vec<_>>()[..] {
            [weekday, ..] if weekday.ends_with(',') => {
                return DateTimeParser::new().parse_timestamp(text).ok();
            }
            [date_and_time] => format!("{date_and_time}Z"),
            [date, time] | [date, time, "UTC"] => format!("{date}T{time}Z"),
            [date, time, offset, ..] => format!("{date}T{time}{offset}"),
            [] => return None,
        };
        rfc_3339.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::parse_timestamp;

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
