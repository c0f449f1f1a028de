//! A request from the API server.

use std::fmt::Display;

use super::wire::{self, Incoming, Request};
use crate::compare::Part;
use crate::text::printable;

/// Why a body is not an `AdmissionReview`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the body is not an admission.k8s.io/v1 AdmissionReview: {0}")]
pub struct Malformed(String);

impl Malformed {
    fn new(cause: impl Display) -> Self {
        Self(printable(&cause.to_string(), 300))
    }
}

/// What a review is about, in the request's own words: unchecked, and not yet printable.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Subject<'a> {
    /// The review's own, not the object's.
    pub uid: &'a str,
    /// Empty for the core group.
    pub group: &'a str,
    /// The API version in which the objects are given.
    pub version: &'a str,
    /// Such as `Deployment`.
    pub kind: &'a str,
    /// Empty for a cluster-scoped object.
    pub namespace: &'a str,
    /// Empty for a create that leaves the name to the API server.
    pub name: &'a str,
    /// Empty for a write to the object itself.
    pub subresource: &'a str,
    /// `CREATE` or `UPDATE`. A patch arrives as one of these.
    pub operation: &'a str,
    /// The name under which the writer authenticated.
    pub user: &'a str,
    /// Whether the API server will store nothing, whatever the answer.
    pub dry_run: bool,
}

impl Subject<'_> {
    pub(super) fn part(&self) -> Part {
        if self.subresource == "status" {
            Part::Status
        } else {
            Part::Main
        }
    }
}

/// A request from the API server.
#[derive(Debug)]
pub struct Review<'a> {
    pub(super) request: Request<'a>,
}

impl<'a> Review<'a> {
    /// Reads the body of a request. The objects in it are read only when the review is answered.
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let text = std::str::from_utf8(body).map_err(Malformed::new)?;
        let Incoming {
            api_version,
            kind,
            request,
        } = serde_json::from_str(text).map_err(Malformed::new)?;
        if api_version != wire::API_VERSION || kind != wire::KIND {
            return Err(Malformed::new(format_args!("it is a {api_version} {kind}")));
        }
        if request.uid.is_empty() {
            return Err(Malformed::new("request.uid is empty"));
        }
        Ok(Self { request })
    }

    /// What the review is about.
    pub fn subject(&self) -> Subject<'_> {
        let request = &self.request;
        Subject {
            uid: &request.uid,
            group: &request.kind.group,
            version: &request.kind.version,
            kind: &request.kind.kind,
            namespace: &request.namespace,
            name: &request.name,
            subresource: &request.sub_resource,
            operation: &request.operation,
            user: &request.user_info.username,
            dry_run: request.dry_run == Some(true),
        }
    }

    /// The field manager that the request names. Without one, the API server takes the name from the
    /// user agent, which a review does not show.
    pub(super) fn field_manager(&self) -> Option<&str> {
        let manager = self.request.options.as_ref()?.field_manager.as_deref();
        manager.filter(|manager| !manager.is_empty())
    }
}

/// For a webhook that only validates the object.
#[cfg(feature = "cli")]
impl<'a> Review<'a> {
    /// The JSON text of the object that was sent.
    pub(crate) fn object(&self) -> Option<&'a str> {
        self.request.object.map(serde_json::value::RawValue::get)
    }

    /// The JSON text of the stored object, unless this is a create.
    pub(crate) fn old_object(&self) -> Option<&'a str> {
        self.request
            .old_object
            .map(serde_json::value::RawValue::get)
    }

    /// The answer that refuses the object as invalid.
    pub(crate) fn refuse(&self, message: String) -> Vec<u8> {
        let denial = Some(wire::Denial::invalid(message));
        wire::Reply {
            denial,
            ..Default::default()
        }
        .into_body(&self.request.uid)
    }

    /// The answer that lets the object through. Each warning must be one line.
    pub(crate) fn allow_with_warnings(&self, warnings: Vec<String>) -> Vec<u8> {
        wire::Reply {
            warnings,
            ..Default::default()
        }
        .into_body(&self.request.uid)
    }
}
