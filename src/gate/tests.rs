use serde_json::json;

use super::*;

const INTERVAL: Duration = Duration::from_secs(600);

fn widget() -> Value {
    json!({
        "metadata": {"name": "web", "uid": "1", "generation": 1, "annotations": {"fixpoint.dev/content-hash": "a"}},
        "spec": {"size": 1},
        "status": {"phase": "Up", "note": "x", "parents": [{"Conditions": [{"type": "Ready", "status": "False"}]}]},
    })
}

/// The reason, if it is let through, and the delay.
fn pass(
    gate: &Gate,
    object: &Value,
    now: Instant,
    answer: Option<Next>,
) -> (Option<Reason>, Duration) {
    let snapshot = Snapshot::of(object, &(), &gate.read_status).unwrap();
    let name = snapshot.name.clone();
    match gate.admit(snapshot, now) {
        Ok(reason) => (Some(reason), gate.conclude(Some(&name), answer, now)),
        Err(left) => (None, left),
    }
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
        (Some(Reason::FirstSeen), FIRST_RETRY)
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
    assert!(gate.memory().entries.len() <= 5);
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
