//! From the bytes of an `AdmissionReview` to the bytes of its answer. It knows no HTTP and has no clock.

mod decide;
mod message;
mod wire;

use jiff::Timestamp;

use self::wire::{Incoming, Reply, Request};
use crate::judge::Verdict;
use crate::rules::Rulebook;
use crate::text::printable;

/// The values of the `fixpoint.dev/mode` label that opt in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    Audit,
    Nullify,
    Reject,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Audit, Self::Nullify, Self::Reject];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Audit => "audit",
            Self::Nullify => "nullify",
            Self::Reject => "reject",
        }
    }
}

/// Which of the webhook's entries was called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Endpoint {
    Mutate(Mode),
    /// Denies the volatile-only writes that `Mutate(Reject)` left as they were.
    Validate,
}

impl Endpoint {
    pub fn mode(self) -> Mode {
        match self {
            Self::Mutate(mode) => mode,
            Self::Validate => Mode::Reject,
        }
    }
}

/// How a review ended: with a verdict, or in one of three other ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    Judged(Verdict),
    Denied,
    /// Not fixpoint's business, or a validation that found nothing to deny.
    Skipped,
    /// It should have been judged but could not be, and passed untouched.
    Unjudged,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Judged(verdict) => verdict.as_str(),
            Self::Denied => "denied",
            Self::Skipped => "skipped",
            Self::Unjudged => "unjudged",
        }
    }
}

/// Why a body is no `AdmissionReview`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the body is no admission.k8s.io/v1 AdmissionReview: {0}")]
pub struct Malformed(String);

/// What a review is about, in the request's own words: unchecked, and not yet printable.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Subject<'a> {
    pub uid: &'a str,
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
    pub operation: &'a str,
    pub user: &'a str,
    pub dry_run: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The whole `AdmissionReview` to send back.
    pub body: Vec<u8>,
    pub outcome: Outcome,
    /// The size of the object, if this answer keeps it from being written.
    pub held_bytes: usize,
    /// The field manager that wrote. Not yet printable.
    pub manager: Option<String>,
    /// One printable line: the fields and the rule that decided, or why nothing was judged. It holds no values.
    pub summary: String,
}

/// A request from the API server.
#[derive(Debug)]
pub struct Review<'a> {
    request: Request<'a>,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let refuse = |cause: &dyn std::fmt::Display| Malformed(printable(&cause.to_string(), 300));
        let text = std::str::from_utf8(body).map_err(|error| refuse(&error))?;
        let Incoming {
            api_version,
            kind,
            request,
        } = serde_json::from_str(text).map_err(|error| refuse(&error))?;
        if api_version != wire::API_VERSION || kind != wire::KIND {
            return Err(refuse(&format_args!("it is a {api_version} {kind}")));
        }
        if request.uid.is_empty() {
            return Err(refuse(&"request.uid is empty"));
        }
        Ok(Self { request })
    }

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

    /// Judges the write. The same arguments always give the same answer.
    pub fn answer(&self, endpoint: Endpoint, rulebook: &Rulebook, now: Timestamp) -> Answer {
        self.decide(endpoint, rulebook, now)
            .unwrap_or_else(|cause| self.unjudged(&cause.to_string()))
    }

    /// Lets the write through untouched.
    pub fn unjudged(&self, cause: &str) -> Answer {
        let summary = printable(cause, 200);
        let audit_annotations = [
            ("verdict", Outcome::Unjudged.as_str().into()),
            ("cause", summary.clone()),
        ]
        .into();
        self.reply(
            Outcome::Unjudged,
            summary,
            Reply {
                audit_annotations,
                ..Reply::default()
            },
        )
    }

    fn reply(&self, outcome: Outcome, summary: String, reply: Reply) -> Answer {
        Answer {
            body: reply.into_body(&self.request.uid),
            outcome,
            held_bytes: 0,
            manager: None,
            summary,
        }
    }
}
