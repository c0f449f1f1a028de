//! Plays every story at once, as a user would meet it: the loop, `top --suggest`, and the label.

use futures::future::join_all;
use serde_json::{Value, json};

use super::controller::{Action, Controller};
use super::stories::{self, Home, OPERATOR, Story};
use crate::packaging::values::apply_values;
use crate::support::{Cluster, ControlPlane, Kind, Objects, Plane, Serve, Status};
use crate::support::{eventually, eventually_some};
use crate::tools::running::Top;

/// How many passes of each loop `top` gets to see.
const PASSES: usize = 45;

/// A story that is being played.
struct Play {
    story: Story,
    kind: Kind,
    objects: Objects,
    controllers: Vec<Controller>,
}

impl Play {
    async fn start(plane: &ControlPlane, namespace: &str, story: Story) -> Self {
        let kind = kind_of(plane, &story).await;
        let is_cluster_scoped = matches!(story.home, Home::ClusterScoped | Home::Node);
        let namespace = if is_cluster_scoped { "" } else { namespace };
        let objects = plane.objects(&kind, namespace);
        let name = story.name.to_lowercase();
        let mut object = story.object.clone();
        object["metadata"]["name"] = json!(name);
        objects.create(object).await.ok();
        let start = |behaviour| Controller::start(plane, &kind, namespace, &name, behaviour);
        let controllers = story.controllers.iter().copied().map(start).collect();
        Self {
            story,
            kind,
            objects,
            controllers,
        }
    }

    fn passes(&self) -> usize {
        self.controllers[0].passes()
    }

    fn assert_suggested(&self, policies: &[Value], yaml: &str) {
        let mut specs = policies.iter().map(|policy| &policy["spec"]);
        let spec = specs.find(|spec| spec["match"][0]["kind"] == self.kind.kind);
        let spec = spec.unwrap_or_else(|| panic!("nothing for {}:\n{yaml}", self.story.name));
        let rules = spec["rules"].as_array().unwrap();
        assert_eq!(rules.len(), self.story.rules.len(), "{spec:#}");
        for (rule, expected) in rules.iter().zip(&self.story.rules) {
            assert!(includes(rule, expected), "{rule} is not {expected}");
        }
    }

    /// Waits for the fixed point, and then makes a real change.
    async fn assert_it_ends_well(mut self) {
        let Story {
            name,
            at_rest,
            real_change,
            ..
        } = self.story;
        let settled = eventually_some(&format!("the loop of {name} ends"), async || {
            let before = self.objects.get(&name.to_lowercase()).await.ok();
            let mut controllers = self.controllers.iter();
            let is_reconciled = controllers.all(|controller| controller.has_reconciled(&before));
            let after = self.objects.get(&name.to_lowercase()).await.ok();
            (is_reconciled && before == after).then_some(after)
        })
        .await;
        if let Some((pointer, expected)) = at_rest {
            assert_eq!(
                settled.pointer(pointer).unwrap_or(&Value::Null),
                &expected,
                "{settled:#}"
            );
        }

        self.controllers.clear();
        let expected = match real_change.clone() {
            Action::Status(status) => json!({"status": status}),
            Action::Patch(patch) => patch,
            Action::BlindUpdate(_) | Action::Work => unreachable!("a real change is a patch"),
        };
        let reply = real_change
            .run(&self.objects.manager(OPERATOR), &settled)
            .await;
        let stored = reply.unwrap().ok();
        assert!(
            includes(&stored, &expected),
            "{name} lost {expected}: {stored:#}"
        );
    }
}

async fn kind_of(plane: &ControlPlane, story: &Story) -> Kind {
    match story.home {
        Home::Custom => plane.crd(story.name, Status::Subresource).await,
        Home::ClusterScoped => {
            let mut crd =
                ControlPlane::schemaless_crd("example.com", story.name, Status::Subresource);
            crd["spec"]["scope"] = "Cluster".into();
            plane.define(crd).await
        }
        Home::ConfigMap => Kind::config_map(),
        Home::Pod => Kind::new("v1", "Pod", "pods"),
        Home::Node => Kind::new("v1", "Node", "nodes"),
    }
}

/// Whether `whole` has every value that `part` spells out.
fn includes(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(members) => members
            .iter()
            .all(|(key, value)| includes(&whole[key], value)),
        None => whole == part,
    }
}

/// The entries that the comments say to add to the chart's `extraKinds`.
fn advised_extra_kinds(yaml: &str) -> Vec<Value> {
    let comments = yaml.lines().filter_map(|line| line.strip_prefix('#'));
    let prose = comments.map(str::trim).collect::<Vec<_>>().join(" ");
    let mut entries = Vec::new();
    for (end, _) in prose.match_indices(" to the chart's extraKinds") {
        let start = prose[..end].rfind('{').unwrap();
        entries.push(serde_saphyr::from_str(&prose[start..end]).unwrap());
    }
    entries
}

/// The generation of a Deployment after ten updates that each leave out its revision annotation.
async fn generation_after_blind_updates(plane: &ControlPlane, namespace: &str) -> Value {
    let deployments = plane.objects(&Kind::deployment(), namespace).manager("");
    let labels = json!({"app": "web"});
    let containers = json!([{"name": "web", "image": "web:1"}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let mut desired = json!({"metadata": {"name": "web"}, "spec": spec});
    let with_revision = async || {
        eventually_some("the controller has set the revision", async || {
            let deployment = deployments.get("web").await.ok();
            let revision =
                &deployment["metadata"]["annotations"]["deployment.kubernetes.io/revision"];
            (revision == "1").then_some(deployment)
        })
        .await
    };
    deployments.create(desired.clone()).await.ok();
    for _ in 0..10 {
        with_revision().await;
        deployments.put(desired.clone()).await.ok();
    }
    let generation = with_revision().await["metadata"]["generation"].take();
    desired["spec"]["minReadySeconds"] = 5.into();
    assert_eq!(
        deployments.put(desired).await.ok()["spec"]["minReadySeconds"],
        5
    );
    generation
}

#[tokio::test]
async fn a_default_or_a_suggestion_ends_every_reported_loop() {
    let cluster =
        Cluster::start(Plane::default().controllers("deployment"), Serve::default()).await;
    let (plain, nullify) = tokio::join!(cluster.plain_namespace(), cluster.namespace("nullify"));
    let generations = tokio::join!(
        generation_after_blind_updates(&cluster, &plain),
        generation_after_blind_updates(&cluster, &nullify)
    );
    assert_eq!(generations, (json!(11), json!(1)));

    let namespace = cluster.plain_namespace().await;
    // Admission refuses a Pod whose service account does not exist.
    let account = ["create", "serviceaccount", "default", "-n", &namespace];
    cluster.kubectl(&account).await.ok();
    let start = |story| Play::start(&cluster, &namespace, story);
    let plays = join_all(stories::all().into_iter().map(start)).await;

    let top = Top::start(&cluster, &["-A", "--suggest"]).await;
    let before: Vec<_> = plays.iter().map(Play::passes).collect();
    eventually("every controller loops", async || {
        let mut counts = plays.iter().zip(&before);
        counts.all(|(play, before)| play.passes() >= before + PASSES)
    })
    .await;
    let output = top.finish().await;
    let summary = format!("\n{} loops, 0 fights", plays.len());
    assert!(output.stderr.contains(&summary), "{}", output.stderr);
    let yaml = output.ok();
    let policies: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    for play in &plays {
        play.assert_suggested(&policies, &yaml);
    }
    assert_eq!(
        yaml.matches("# Risk: ").count(),
        yaml.matches("treatAs: ").count()
    );

    cluster
        .kubectl_with_input(&["apply", "-f", "-"], &yaml)
        .await
        .ok();
    let extra_kinds = advised_extra_kinds(&yaml);
    assert_eq!(extra_kinds.len(), 3, "{yaml}");
    apply_values(&cluster, &json!({"extraKinds": extra_kinds})).await;
    cluster.set_mode(&namespace, Some("nullify")).await;
    join_all(plays.into_iter().map(Play::assert_it_ends_well)).await;
}
