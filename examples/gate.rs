//! A kube-rs controller behind the skip gate. It keeps `status.replicas` of each Gadget equal to
//! `spec.replicas`, and fails while `spec.broken` is true. docs/controllers.md says how to try it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fixpoint::gate::{Gate, Next, Outcome};
use futures::StreamExt;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::{Api, Client, CustomResource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a user asks of a Gadget.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "Gadget",
    namespaced,
    status = "Value",
    schema = "disabled"
)]
pub struct GadgetSpec {
    replicas: u32,
    #[serde(default)]
    broken: bool,
}

struct Context {
    gadgets: Api<Gadget>,
    gate: Gate,
    log: Box<dyn Fn(String) + Send + Sync>,
}

async fn reconcile(gadget: &Gadget, gadgets: &Api<Gadget>) -> anyhow::Result<Next> {
    anyhow::ensure!(!gadget.spec.broken, "the gadget is broken");
    let status = json!({"status": {"replicas": gadget.spec.replicas}});
    gadgets
        .patch_status(
            &gadget.name_any(),
            &PatchParams::default(),
            &Patch::Merge(status),
        )
        .await?;
    Ok(Next::OnChange)
}

async fn on_event(gadget: Arc<Gadget>, context: Arc<Context>) -> Result<Action, Infallible> {
    // A controller that reads other objects passes what it reads of them in place of `()`.
    let pass = context
        .gate
        .run(&*gadget, &(), |_reason| {
            reconcile(&gadget, &context.gadgets)
        })
        .await;
    let name = gadget.name_any();
    (context.log)(match pass.outcome {
        Outcome::Reconciled(reason) => format!("{name}: reconciled ({reason})"),
        Outcome::Failed(reason, error) => {
            format!(
                "{name}: failed ({reason}), next in {:?}: {error}",
                pass.requeue_after
            )
        }
        _ => format!("{name}: skipped"),
    });
    Ok(Action::requeue(pass.requeue_after))
}

/// Runs the controller for ever, and logs what it does with each event.
pub async fn run(
    gadgets: Api<Gadget>,
    max_interval: Duration,
    log: impl Fn(String) + Send + Sync + 'static,
) {
    // Its own `status.replicas` need not wake it. Conditions always do.
    let gate = Gate::new(max_interval).reading_status(|status| status["phase"].clone());
    let context = Arc::new(Context {
        gadgets: gadgets.clone(),
        gate,
        log: Box::new(log),
    });
    Controller::new(gadgets, Default::default())
        .run(on_event, |_, never, _| match *never {}, context.clone())
        .for_each(|result| {
            if let Err(error) = result {
                (context.log)(format!("controller: {error}"));
            }
            std::future::ready(())
        })
        .await;
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let gadgets = Api::default_namespaced(Client::try_default().await?);
    run(gadgets, Duration::from_secs(60), |line| println!("{line}")).await;
    Ok(())
}
