//! CRDs of the size and shape that controller-gen produces. It depends on nothing else here, so a
//! benchmark can share it.

use serde_json::{Value, json};

pub fn quantity() -> Value {
    let pattern = concat!(
        r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))",
        r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$",
    );
    json!({
        "anyOf": [{"type": "integer"}, {"type": "string"}],
        "pattern": pattern,
        "x-kubernetes-int-or-string": true,
    })
}

/// Makes CRDs out of the API server's own types, descriptions included.
pub struct Realistic(Value);

impl Realistic {
    pub async fn new(client: &kube::Client) -> Self {
        let request = hyper::Request::get("/openapi/v3/api/v1")
            .body(Vec::new())
            .unwrap();
        Self(
            client
                .request::<Value>(request)
                .await
                .expect("the core group's OpenAPI")["components"]["schemas"]
                .take(),
        )
    }

    /// The kind `Realistic<number>`. Every tenth embeds a pod template, which makes it about 350
    /// kB; the others are about 25 kB. Each keeps its quantities under `spec.part<number>`, so no
    /// two can share their rules.
    pub fn crd(&self, number: usize) -> Value {
        let core = |name: &str| self.inline(&self.0[format!("io.k8s.api.core.v1.{name}")]);
        let part = core(if number.is_multiple_of(10) {
            "PodTemplateSpec"
        } else {
            "PersistentVolumeClaimSpec"
        });
        let spec = json!({
            "type": "object",
            "properties": {format!("part{number}"): part, "probe": core("Probe")},
        });
        let schema = json!({
            "type": "object",
            "properties": {"spec": spec, "status": core("PersistentVolumeClaimStatus")},
        });
        let (group, plural) = (
            format!("g{}.realistic.example.com", number / 10),
            format!("realistic{number}s"),
        );
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": format!("Realistic{number}"), "plural": plural},
                "versions": [{
                    "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }],
            },
        })
    }

    fn inline(&self, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"]
            .as_str()
            .or(schema["allOf"][0]["$ref"].as_str())
        {
            return match reference.rsplit('.').next() {
                Some("Quantity") => quantity(),
                Some("IntOrString") => json!({"x-kubernetes-int-or-string": true}),
                Some("ObjectMeta") => json!({"type": "object"}),
                _ => self.inline(&self.0[reference.trim_start_matches("#/components/schemas/")]),
            };
        }
        let keywords = schema.as_object().expect("a schema").iter();
        let inlined = keywords.filter_map(|(keyword, value)| {
            let value = match keyword.as_str() {
                "items" | "additionalProperties" => self.inline(value),
                "properties" => value
                    .as_object()?
                    .iter()
                    .map(|(key, child)| (key.clone(), self.inline(child)))
                    .collect(),
                "type" | "description" | "required" | "default" | "format" => value.clone(),
                "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" => value.clone(),
                _ => return None,
            };
            Some((keyword.clone(), value))
        });
        inlined.collect()
    }
}
