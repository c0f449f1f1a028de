use serde_json::json;

use super::*;

const INTERVAL: Duration = Duration::from_secs(600);

fn widget() -> Value {
    json!({
        "metadata": {
            "name": "web", "uid": "1", "generation": 1, "resourceVersion": "1",
            "annotations": {"fixpoint.dev/content-hash": "a"},
            "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {}}}],
        },
        "spec": {"size": 1},
        "status": {
            "phase": "Up", "note": "x",
            "parents": [{"Conditions": [{"type": "Ready", "status": "False"}]}],
        },
    })
}

/// The reason, if it is let through, and the delay.
fn pass(
    gate: &Gate,
    object: &Value,
    now: Instant,
    answer: Option<Next>,
) -> (Option<Reason>, Duration) {
    let snapshot = Snapshot::of(object, &(), &gate.settings).unwrap();
    let name = snapshot.name.clone();
    let mut memory = gate.memory();
    match memory.begin(snapshot, &gate.settings, now) {
        Decision::Reconcile(reason) => (Some(reason), memory.finish(Some(&name), answer, now)),
        Decision::Skip { time_left } => (None, time_left),
    }
}

/// Why `gate` lets `object` through once it has reconciled it and a write has set one member.
fn reason_after(gate: Gate, mut object: Value, pointer: &str, value: Value) -> Option<Reason> {
    let now = Instant::now();
    pass(&gate, &object, now, Some(Next::OnChange));
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    object["metadata"]["resourceVersion"] = "2".into();
    object.pointer_mut(parent).unwrap()[key] = value;
    pass(&gate, &object, now, Some(Next::OnChange)).0
}

fn stamp_owned_by(manager: &str) -> Value {
    let annotations = json!({"f:fixpoint.dev/content-hash": {}});
    json!([{"manager": manager, "fieldsV1": {"f:metadata": {"f:annotations": annotations}}}])
}

#[test]
fn metadata_alone_shows_every_change_but_those_of_status_and_unstamped_content() {
    use Reason::*;
    let edits = [
        ("/status/phase", json!("Down"), None),
        ("/spec/size", json!(2), None),
        ("/metadata/managedFields", stamp_owned_by("fixpoint"), None),
        (
            "/metadata/managedFields",
            stamp_owned_by("operator"),
            Some(StampUntrusted),
        ),
        ("/metadata/managedFields", Value::Null, Some(StampUntrusted)),
        ("/metadata/uid", json!("2"), Some(Recreated)),
        ("/metadata/generation", json!(2), Some(GenerationChanged)),
        ("/metadata/deletionTimestamp", json!("now"), Some(Deleting)),
        ("/metadata/annotations", json!({}), Some(Unstamped)),
        (
            "/metadata/annotations",
            json!({"fixpoint.dev/content-hash": "b"}),
            Some(StampChanged),
        ),
        ("/metadata/annotations/note", json!("x"), Some(StampStale)),
        ("/metadata/labels", json!({"a": "b"}), Some(StampStale)),
        ("/metadata/finalizers", json!(["a"]), Some(StampStale)),
        (
            "/metadata/ownerReferences",
            json!([{"uid": "9"}]),
            Some(StampStale),
        ),
    ];
    for (pointer, value, expected) in edits {
        let gate = Gate::new(INTERVAL).reading_metadata_only();
        assert_eq!(
            reason_after(gate, widget(), pointer, value),
            expected,
            "{pointer}"
        );
    }
}

#[test]
fn without_a_stamp_of_its_own_an_object_is_skipped_only_if_it_is_known_to_be_the_same() {
    let mut unstamped = widget();
    unstamped["metadata"]["annotations"] = json!({});
    let mut copy = widget();
    copy["metadata"]["managedFields"] = stamp_owned_by("operator");
    let whole = || Gate::new(INTERVAL).skipping_unstamped();
    let partial = || whole().reading_metadata_only();
    let changed = Some(Reason::ContentChanged);
    let cases = [
        (whole(), &unstamped, "/spec/size", json!(1), None),
        (whole(), &unstamped, "/spec/size", json!(2), changed),
        (Gate::new(INTERVAL), &copy, "/spec/size", json!(1), None),
        (
            Gate::new(INTERVAL),
            &copy,
            "/spec/size",
            json!(2),
            Some(Reason::StampStale),
        ),
        (partial(), &unstamped, "/spec/size", json!(2), changed),
        (partial(), &copy, "/spec/size", json!(2), changed),
        (
            partial(),
            &copy,
            "/metadata/resourceVersion",
            json!("1"),
            None,
        ),
    ];
    for (index, (gate, object, pointer, value, expected)) in cases.into_iter().enumerate() {
        assert_eq!(
            reason_after(gate, object.clone(), pointer, value),
            expected,
            "case {index}"
        );
    }
}

#[test]
fn reading_metadata_never_visits_the_content() {
    struct Untouchable;
    impl Serialize for Untouchable {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("the content was read")
        }
    }
    #[derive(Serialize)]
    struct Typed {
        metadata: Value,
        spec: Untouchable,
    }
    let object = Typed {
        metadata: widget()["metadata"].take(),
        spec: Untouchable,
    };
    let gate = Gate::new(INTERVAL).reading_metadata_only();
    assert_eq!(Snapshot::of(&object, &(), &gate.settings).unwrap().uid, "1");
}

#[test]
fn skips_only_what_the_controller_has_seen() {
    let edits = [
        ("/metadata", "resourceVersion", json!("9"), None),
        ("/status", "note", json!("y"), None),
        (
            "/status/parents/0/Conditions/0",
            "message",
            json!("y"),
            None,
        ),
        (
            "/status/parents/0/Conditions/0",
            "status",
            json!("True"),
            Some(Reason::StatusChanged),
        ),
        (
            "/status/parents/0",
            "Conditions",
            json!([]),
            Some(Reason::StatusChanged),
        ),
        (
            "/status",
            "phase",
            json!("Down"),
            Some(Reason::StatusChanged),
        ),
        ("/metadata", "uid", json!("2"), Some(Reason::Recreated)),
        (
            "/metadata",
            "generation",
            json!(2),
            Some(Reason::GenerationChanged),
        ),
        (
            "/metadata",
            "deletionTimestamp",
            json!("2026-03-01T10:00:00Z"),
            Some(Reason::Deleting),
        ),
        (
            "/metadata",
            "annotations",
            json!({}),
            Some(Reason::Unstamped),
        ),
        (
            "/metadata/annotations",
            "fixpoint.dev/content-hash",
            json!("b"),
            Some(Reason::StampChanged),
        ),
        (
            "/metadata",
            "labels",
            json!({"a": "b"}),
            Some(Reason::StampStale),
        ),
        ("/spec", "size", json!(2), Some(Reason::StampStale)),
    ];
    for (parent, key, value, expected) in edits {
        let (gate, now) = (
            Gate::new(INTERVAL).reading_status(|status| status["phase"].clone()),
            Instant::now(),
        );
        let mut object = widget();
        assert_eq!(
            pass(&gate, &object, now, Some(Next::OnChange)).0,
            Some(Reason::FirstSeen)
        );
        object.pointer_mut(parent).unwrap()[key] = value;
        assert_eq!(
            pass(&gate, &object, now, Some(Next::OnChange)).0,
            expected,
            "{parent}/{key}"
        );
        let again =
            expected.filter(|reason| matches!(reason, Reason::Deleting | Reason::Unstamped));
        assert_eq!(
            pass(&gate, &object, now, Some(Next::OnChange)).0,
            again,
            "{parent}/{key}, again"
        );
    }
}

#[test]
fn a_skip_keeps_the_timer_running() {
    let (gate, start, minute) = (Gate::new(INTERVAL), Instant::now(), Duration::from_secs(60));
    let after = |time, answer| pass(&gate, &widget(), start + time, Some(answer));
    assert_eq!(
        after(Duration::ZERO, Next::Within(Duration::MAX)),
        (Some(Reason::FirstSeen), INTERVAL)
    );
    assert_eq!(after(minute, Next::OnChange), (None, INTERVAL - minute));
    assert_eq!(
        after(INTERVAL, Next::Within(minute)),
        (Some(Reason::IntervalElapsed), minute)
    );
    assert_eq!(
        after(INTERVAL + minute, Next::OnChange),
        (Some(Reason::Requested), INTERVAL)
    );
}

#[test]
fn retries_never_run_out() {
    let (gate, mut now) = (Gate::new(INTERVAL), Instant::now());
    assert_eq!(
        pass(&gate, &widget(), now, None),
        (Some(Reason::FirstSeen), Duration::from_secs(1))
    );
    for failures in 1..100 {
        let (reason, delay) = pass(&gate, &widget(), now, None);
        assert_eq!(
            (reason, delay.as_secs()),
            (
                Some(Reason::LastFailed),
                (1u128 << failures).min(600) as u64
            )
        );
        now += delay;
    }
}

#[test]
fn forgets_objects_that_never_come_back() {
    let (gate, start) = (Gate::new(INTERVAL), Instant::now());
    for index in 0..100 {
        let object = json!({"metadata": {"name": index.to_string(), "uid": "1"}});
        pass(
            &gate,
            &object,
            start + INTERVAL * index,
            Some(Next::OnChange),
        );
    }
    assert!(gate.memory().object_count() <= 5);
}

#[tokio::test]
async fn related_objects_cancellations_and_missing_uids_let_an_event_through() {
    let gate = Gate::new(INTERVAL);
    let reason = async |object: Value, related: &str| match gate
        .run(&object, &related, async |_| Ok::<_, ()>(Next::OnChange))
        .await
        .outcome
    {
        Outcome::Reconciled(reason) => Some(reason),
        _ => None,
    };
    assert_eq!(reason(widget(), "a").await, Some(Reason::FirstSeen));
    assert_eq!(reason(widget(), "a").await, None);
    assert_eq!(reason(widget(), "b").await, Some(Reason::RelatedChanged));
    let object = widget();
    let hung = gate.run(&object, &"c", |_| {
        std::future::pending::<Result<Next, ()>>()
    });
    assert!(
        tokio::time::timeout(Duration::from_millis(1), hung)
            .await
            .is_err()
    );
    assert_eq!(reason(widget(), "c").await, Some(Reason::LastFailed));
    assert_eq!(
        reason(json!({"metadata": {}}), "c").await,
        Some(Reason::Unreadable)
    );
}
