//! The only writes that the doctor sends. The API server admits them, and stores nothing.

use http_body_util::BodyExt;
use kube::Client;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams, Resource};
use kube::core::Request;
use serde_json::Value;

use crate::client::{Failure, answer};
use crate::compare::Part;
use crate::names::DOCTOR_MANAGER;

/// The API server's answer. kube's own calls drop the warnings.
pub(super) struct Reply {
    pub is_success: bool,
    /// The object as it would be stored, or a `Status`.
    pub body: Value,
    /// The `Warning` headers, which also come with a refusal.
    pub warnings: Vec<String>,
}

impl Reply {
    /// Why the write was refused.
    pub fn refusal(&self) -> &str {
        self.body["message"].as_str().unwrap_or("it was refused")
    }
}

pub(super) struct DryRun<'a> {
    client: &'a Client,
    resource: &'a ApiResource,
    request: Request,
}

impl<'a> DryRun<'a> {
    pub fn new(client: &'a Client, resource: &'a ApiResource, namespace: Option<&str>) -> Self {
        Self {
            client,
            resource,
            request: Request::new(DynamicObject::url_path(resource, namespace)),
        }
    }

    /// Creates an object with these members, under a name that the API server makes up.
    pub async fn create(&self, mut object: Value) -> Result<Reply, Failure> {
        object["apiVersion"] = self.resource.api_version.as_str().into();
        object["kind"] = self.resource.kind.as_str().into();
        object["metadata"]["generateName"] = format!("{DOCTOR_MANAGER}-").into();
        let params = PostParams {
            dry_run: true,
            field_manager: Some(DOCTOR_MANAGER.into()),
        };
        let request = self.request.create(&params, object.to_string().into());
        self.send(request.map_err(kube::Error::BuildRequest)?).await
    }

    pub async fn merge(&self, name: &str, part: Part, patch: Value) -> Result<Reply, Failure> {
        let params = PatchParams::apply(DOCTOR_MANAGER).dry_run();
        let patch = Patch::Merge(patch);
        let request = match part {
            Part::Status => self
                .request
                .patch_subresource("status", name, &params, &patch),
            _ => self.request.patch(name, &params, &patch),
        };
        self.send(request.map_err(kube::Error::BuildRequest)?).await
    }

    async fn send(&self, request: hyper::Request<Vec<u8>>) -> Result<Reply, Failure> {
        answer(async {
            let (head, body) = self
                .client
                .send(request.map(Into::into))
                .await?
                .into_parts();
            let body = body.collect().await?.to_bytes();
            let warnings = head.headers.get_all(hyper::header::WARNING).iter();
            Ok(Reply {
                is_success: head.status.is_success(),
                body: serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?,
                warnings: warnings
                    .flat_map(|it| it.to_str())
                    .map(Into::into)
                    .collect(),
            })
        })
        .await
    }
}
