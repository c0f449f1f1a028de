//! Errors as people read them.

use crate::text::printable;

/// An error and its causes, leaving out those that a wrapper has quoted already.
pub(crate) fn one_line(error: &anyhow::Error) -> String {
    let mut line = String::new();
    for cause in error.chain() {
        let refusal = cause
            .downcast_ref::<kube::Error>()
            .and_then(|error| match error {
                kube::Error::Api(status) => Some(status.message.clone()),
                _ => None,
            });
        let text = refusal.clone().unwrap_or_else(|| cause.to_string());
        if !line.contains(&text) {
            line = if line.is_empty() {
                text
            } else {
                format!("{line}: {text}")
            };
        }
        if refusal.is_some() {
            break;
        }
    }
    printable(&line, 2000)
}
