//! What the commands have in common: the values of flags, and exit statuses.

use std::process::ExitCode;
use std::time::Duration;

use crate::value::parse_duration;

/// The exit status of an error. Status 1 is kept for a finding, as `diff` and `grep` do.
pub(super) const TROUBLE: u8 = 2;

/// The values of `--output`.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Text,
    Json,
}

pub(super) fn exit_status(has_finding: bool) -> ExitCode {
    if has_finding {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// Parses the value of `--namespace`, which becomes a part of URLs.
pub(super) fn namespace_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if !text.is_empty() && text.bytes().all(is_allowed) {
        Ok(text.into())
    } else {
        Err("the name of a namespace has only lower-case letters, digits and hyphens")
    }
}

/// Parses a duration in Go's syntax.
pub(super) fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text)
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a duration above zero, such as 5s or 1m30s")
}
