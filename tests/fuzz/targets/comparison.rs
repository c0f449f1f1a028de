//! The input is two lines of JSON: a stored value and a sent one. Reading them in place agrees with `serde_json`,
//! and so does a review of them.
#![no_main]

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use fixpoint::admission::{Endpoint, Mode, Outcome, Review};
use fixpoint::json::{Document, Node, Shape};
use fixpoint::judge::Verdict;
use fixpoint::rules::{Policy, Rulebook, Schemas};
use serde_json::Value;

const POLICY: &str = r#"
apiVersion: fixpoint.dev/v1alpha1
kind: WritePolicy
metadata: {name: fuzz}
spec:
  match: [{group: example.com, kind: Ruled}]
  rules:
    - {path: ..u, treatAs: unordered}
    - {path: ..o, treatAs: ordered}
    - {path: ..q, treatAs: quantity}
    - {path: ..d, treatAs: duration}
    - {path: ..j, treatAs: json}
    - {path: ..l, treatAs: delimited, separator: ","}
    - {path: ..v, treatAs: volatile, maxStaleness: never}
    - {path: ..t, treatAs: volatile, tolerance: 5%, maxStaleness: never}
    - {path: ..m, treatAs: volatile, mask: '[0-9]+', maxStaleness: never}
    - {path: '..[?(@.k=="s")].v', treatAs: significant}
"#;

static RULEBOOK: LazyLock<Rulebook> = LazyLock::new(|| {
    Rulebook::new(
        Policy::parse_all(POLICY)
            .unwrap()
            .into_iter()
            .map(Into::into)
            .collect(),
        Schemas::default(),
    )
});

fn rebuilt(node: Node<'_>) -> Value {
    match node.shape() {
        Shape::Object => node
            .members()
            .map(|(key, value)| (key, rebuilt(value)))
            .collect(),
        Shape::List => node.items().map(rebuilt).collect(),
        Shape::String => node.as_str().unwrap().into(),
        _ => serde_json::from_str(node.text()).unwrap(),
    }
}

/// `serde_json` rounds these, and tells `1.0` from `1`. The library does neither.
fn has_floats(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().any(has_floats),
        Value::Array(items) => items.iter().any(has_floats),
        _ => value.is_f64(),
    }
}

/// The verdict, and the sent object with the patch applied.
fn review(kind: &str, stored: &str, sent: &str) -> (Outcome, Value) {
    let body = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{{"uid":"1","operation":"UPDATE",
        "kind":{{"group":"example.com","version":"v1","kind":"{kind}"}},"oldObject":{stored},"object":{sent}}}}}"#
    );
    let review = Review::parse(body.as_bytes()).unwrap();
    let answer = review.answer(
        Endpoint::Mutate(Mode::Nullify),
        &RULEBOOK,
        jiff::Timestamp::UNIX_EPOCH,
    );
    let mut admitted = serde_json::from_str(sent).unwrap();
    if let Some(patch) =
        serde_json::from_slice::<Value>(&answer.body).unwrap()["response"]["patch"].as_str()
    {
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        json_patch::patch(&mut admitted, &patch).unwrap();
    }
    (answer.outcome, admitted)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (stored, sent) = input.split_once('\n').unwrap_or((input, input));
    let [Some(before), Some(after)] = [stored, sent].map(|text| {
        let (document, value) = (
            Document::parse(text),
            serde_json::from_str::<Value>(text).ok()?,
        );
        let is_deep = text.matches(['[', '{']).count() >= fixpoint::json::MAX_DEPTH - 2;
        (!is_deep).then(|| (document.unwrap(), value))
    }) else {
        return;
    };
    assert_eq!(
        (&rebuilt(before.0.root()), &rebuilt(after.0.root())),
        (&before.1, &after.1)
    );
    let (is_exact, is_equal) = (
        !has_floats(&before.1) && !has_floats(&after.1),
        before.1 == after.1,
    );
    assert!(!is_exact || before.0.root().equals(after.0.root()) == is_equal);

    for (kind, section) in [("Plain", "spec"), ("Ruled", "spec"), ("Ruled", "status")] {
        let [stored, sent] = [stored, sent]
            .map(|value| format!(r#"{{"metadata":{{"name":"a"}},"{section}":{value}}}"#));
        let (outcome, admitted) = review(kind, &stored, &sent);
        if !is_exact {
            continue;
        }
        assert_eq!(outcome == Outcome::Judged(Verdict::Identical), is_equal);
        match outcome {
            Outcome::Judged(Verdict::Identical) => assert_eq!(admitted[section], before.1),
            Outcome::Judged(Verdict::Significant) if kind == "Plain" => {
                assert_eq!(admitted[section], after.1)
            }
            Outcome::Judged(Verdict::Spelling) | Outcome::Judged(Verdict::Volatile)
                if kind == "Ruled" =>
            {
                assert_eq!(admitted[section], before.1)
            }
            Outcome::Judged(Verdict::Significant) | Outcome::Judged(Verdict::Due)
                if kind == "Ruled" =>
            {
                let result = admitted.to_string();
                assert_eq!(
                    review(kind, &stored, &result).1,
                    admitted,
                    "a second review changes the result"
                );
                let (repeated, _) = review(kind, &result, &sent);
                assert!(
                    matches!(
                        repeated,
                        Outcome::Judged(Verdict::Identical) | Outcome::Judged(Verdict::Spelling)
                    ),
                    "a repetition is {repeated:?}"
                );
            }
            _ => panic!("{outcome:?} for {kind}"),
        }
    }
});
