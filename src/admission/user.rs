//! What a user's name says about them.

/// The users and field managers of Kubernetes' own components, without the `system:` prefix.
const COMPONENTS: [&str; 6] = [
    "kube-controller-manager",
    "cloud-controller-manager",
    "kube-scheduler",
    "kube-proxy",
    "kubelet",
    "apiserver",
];

/// The user that a request names.
#[derive(Clone, Copy)]
pub(super) struct User<'a>(pub &'a str);

impl User<'_> {
    /// Someone who reads warnings.
    pub fn is_person(self) -> bool {
        !self.0.starts_with("system:")
    }

    pub fn is_service_account(self) -> bool {
        self.0.starts_with("system:serviceaccount:")
    }

    pub fn is_api_server(self) -> bool {
        self.0 == "system:apiserver"
    }

    /// Nobody who reads a denial can fix these, and they come back to an object without being
    /// woken. To pose as one gains a writer only `nullify`, so the field manager's word is enough.
    pub fn is_kubernetes_itself(self, field_manager: Option<&str>) -> bool {
        let mut names = [self.0.strip_prefix("system:"), field_manager]
            .into_iter()
            .flatten();
        self.0.starts_with("system:serviceaccount:kube-system:")
            || self.0.starts_with("system:node:")
            || names.any(|name| COMPONENTS.contains(&name))
    }
}
