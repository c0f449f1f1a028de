//! `AdmissionReview` on the wire. The objects stay the bytes that the API server sent.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(super) const API_VERSION: &str = "admission.k8s.io/v1";
pub(super) const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an AdmissionReview")]
pub(super) struct Incoming<'a> {
    #[serde(borrow)]
    pub api_version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow)]
    pub request: Request<'a>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an admission request")]
pub(super) struct Request<'a> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: GroupVersionKind<'a>,
    #[serde(borrow)]
    pub operation: Cow<'a, str>,
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    #[serde(borrow, default)]
    pub user_info: UserInfo<'a>,
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    pub dry_run: Option<bool>,
    pub options: Option<WriteOptions>,
}

#[derive(Debug, Deserialize)]
pub(super) struct GroupVersionKind<'a> {
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub version: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct UserInfo<'a> {
    #[serde(borrow, default)]
    pub username: Cow<'a, str>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WriteOptions {
    pub field_manager: Option<String>,
}

/// What to tell the API server. The default lets a write through untouched.
#[derive(Default)]
pub(super) struct Reply {
    pub patch: Option<String>,
    pub denial: Option<Denial>,
    /// Each is one line: kubectl drops a warning that has two.
    pub warnings: Vec<String>,
    pub audit_annotations: BTreeMap<&'static str, String>,
}

/// The `Status` that the client gets.
#[derive(Serialize)]
pub(super) struct Denial {
    status: &'static str,
    code: u16,
    reason: &'static str,
    message: String,
}

impl Denial {
    pub fn forbidden(message: String) -> Self {
        Self {
            status: "Failure",
            code: 403,
            reason: "Forbidden",
            message,
        }
    }

    #[cfg(feature = "cli")]
    pub fn invalid(message: String) -> Self {
        Self {
            status: "Failure",
            code: 400,
            reason: "BadRequest",
            message,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

impl Reply {
    pub fn into_body(self, uid: &str) -> Vec<u8> {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let response = Response {
            uid,
            allowed: self.denial.is_none(),
            status: self.denial,
            warnings: self.warnings,
            audit_annotations: self.audit_annotations,
        };
        // Strings and maps of strings always serialize.
        let response = serde_json::to_string(&response).unwrap_or_default();
        let mut body = [
            r#"{"apiVersion":""#,
            API_VERSION,
            r#"","kind":""#,
            KIND,
            r#"","response":"#,
            &response,
        ]
        .concat();
        if let Some(patch) = self.patch {
            // Base64 needs no escaping, so a large patch is encoded straight into its place.
            body.pop();
            body.push_str(r#","patchType":"JSONPatch","patch":""#);
            BASE64_STANDARD.encode_string(patch, &mut body);
            body.push_str(r#""}"#);
        }
        body.push('}');
        body.into_bytes()
    }
}
