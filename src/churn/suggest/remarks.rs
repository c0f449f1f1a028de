//! What suggestions leave open, and what they need besides to take effect.

use super::policy::Suggestion;
use crate::churn::field::{Fight, Subject};
use crate::churn::findings::Assessment;
use crate::churn::revision::ObjectId;
use crate::churn::wording::shown;

/// Says that a controller must change, unless a rule ends this fight.
pub fn remark_on_fight(id: &ObjectId, fight: &Fight, suggestions: &[Suggestion]) -> Option<String> {
    if suggestions.iter().any(|it| it.covers(id, &fight.pattern)) {
        return None;
    }
    match fight.subject {
        Subject::Value => Some(format!("{id}: {}", fight.advice())),
        Subject::Presence => Some(format!(
            "{id}: {} No rule looked safe, so it needs a fix in the controllers.",
            fight.summary()
        )),
        Subject::Form => None,
    }
}

/// Says what else ends this loop, unless a suggested rule does.
pub fn remark_on_loop(object: &Assessment<'_>, suggestions: &[Suggestion]) -> Option<String> {
    let id = &object.history.latest.id;
    let is_held_on_evidence = object.writes.held_on_evidence > 0;
    let Some(field) = object.uncovered_field() else {
        return Some(format!("{id}: {}", object.advice()?));
    };
    let has_rule = suggestions.iter().any(|it| it.covers(id, &field.pattern));
    let path = shown(&field.path);
    match (has_rule, is_held_on_evidence) {
        (true, false) => None,
        (true, true) => Some(format!(
            "{id}: mode=nullify also ends this loop with no policy, once it has seen it. The rule \
             holds {path} from the first write, and for longer."
        )),
        (false, false) if object.history.latest.exemption.is_none() => Some(format!(
            "{id}: no rule for {path} looked safe, so it needs a fix in the controller: {}.",
            field.remedy
        )),
        (false, _) => Some(format!("{id}: {}", object.advice()?)),
    }
}

/// How to opt this object's kind in, if a label on a namespace cannot do it.
pub fn opt_in_advice(id: &ObjectId, resource: &str) -> Option<String> {
    let (kind, group, resource) = (shown(&id.kind), shown(id.group()), shown(resource));
    let entry = format!(r#"{{group: "{group}", resource: {resource}, mode: nullify}}"#);
    let add = format!("add {entry} to the chart's extraKinds");
    match &*id.kind {
        "Pod" if id.is_pod_or_node() => Some(format!(
            "Pods are reviewed only if you {add}, and then only by your own policies. That adds a \
             call to every Pod update, and others read the order of a Pod's lists."
        )),
        "Node" if id.is_pod_or_node() => Some(format!(
            "Nodes are reviewed only if you {add}, and then only by your own policies. Never hold \
             a Node's heartbeat: others read it to tell whether the Node is alive."
        )),
        _ if id.namespace.is_empty() => Some(format!(
            "{kind} is cluster-scoped, so no namespace opts it in: {add}, or label each object \
             fixpoint.dev/mode=nullify."
        )),
        _ => None,
    }
}
