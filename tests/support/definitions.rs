//! Defines custom kinds.

use serde_json::{Value, json};

use super::{ControlPlane, Kind, Status, eventually};

impl ControlPlane {
    /// A namespaced kind in `example.com/v1` that stores any fields. Tests that share a name must
    /// agree on `status`.
    pub async fn crd(&self, kind: &str, status: Status) -> Kind {
        self.define(Self::schemaless_crd("example.com", kind, status))
            .await
    }

    /// A definition to adjust and hand to [`Self::define`].
    pub fn schemaless_crd(group: &str, kind: &str, status: Status) -> Value {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        });
        let mut version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
        if status == Status::Subresource {
            version["subresources"] = json!({"status": {}});
        }
        let names = json!({"kind": kind, "plural": plural});
        json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
        })
    }

    /// Applies a CRD and waits until its first version is served.
    pub async fn define(&self, crd: Value) -> Kind {
        let text = |pointer: &str| {
            crd.pointer(pointer)
                .and_then(Value::as_str)
                .expect(pointer)
                .to_owned()
        };
        let api_version = format!("{}/{}", text("/spec/group"), text("/spec/versions/0/name"));
        let kind = Kind::new(
            &api_version,
            &text("/spec/names/kind"),
            &text("/spec/names/plural"),
        );
        let definitions = self.objects(&Kind::crd(), "");
        let mut reply = definitions.apply(crd.clone()).await;
        if reply.code == 409 {
            // Another test created it at the same moment.
            reply = definitions.apply(crd).await;
        }
        reply.ok();
        let objects = self.objects(&kind, "").with("limit=1");
        eventually("the CRD is served", async || {
            objects.try_list().await.is_ok()
        })
        .await;
        kind
    }
}
