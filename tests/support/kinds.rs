//! The kinds that tests write.

#[derive(Clone, Debug)]
pub struct Kind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
        }
    }

    pub fn config_map() -> Self {
        Self::new("v1", "ConfigMap", "configmaps")
    }

    pub fn deployment() -> Self {
        Self::new("apps/v1", "Deployment", "deployments")
    }

    pub fn namespace() -> Self {
        Self::new("v1", "Namespace", "namespaces")
    }

    pub fn mutating_configuration() -> Self {
        Self::new(
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
            "mutatingwebhookconfigurations",
        )
    }

    pub fn crd() -> Self {
        Self::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
        )
    }
}

/// Where a custom resource's `status` is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Subresource,
    Inline,
}
