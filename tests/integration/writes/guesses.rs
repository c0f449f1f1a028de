//! Where the defaults only guess that a change does not matter, they let the doubtful ones through.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::clusters::unruled;
use super::objects::{merged, version, web};
use crate::support::{Objects, eventually};

/// Whether the second of two status writes is held, on an object with these other parts.
async fn is_held(objects: &Objects, parts: &Value, [before, after]: [Value; 2]) -> bool {
    let base = merged(&web(json!({"spec": {"size": 1}})), parts);
    objects.create(base).await.ok();
    let status = objects.status();
    status.apply(web(json!({"status": before}))).await.ok();
    // Another field, written in a request of its own, keeps the writer's entry young.
    let stored = status
        .merge("web", json!({"status": {"count": 1}}))
        .await
        .ok();
    let result = status.apply(web(json!({"status": after}))).await.ok();
    objects.delete("web").await.ok();
    let is_held = version(&result) == version(&stored);
    if !is_held {
        assert_eq!(result["status"], merged(&after, &json!({"count": 1})));
    }
    is_held
}

/// The places in which a time says that someone is alive.
fn heartbeats(time: &str) -> [Value; 8] {
    let condition =
        |name: &str| json!({"conditions": [{"type": "Ready", "status": "True", name: time}]});
    [
        json!({"lastSeen": time}),
        json!({"peer-a": {"lifetime": 60, "lastseen": time}}),
        json!({"agents": [{"name": "a", "last_seen_at": time}]}),
        json!({"lastHeartbeat": time}),
        json!({"lastHeartbeatTimestamp": time}),
        json!({"lastProbed": time}),
        condition("lastHeartbeatTime"),
        condition("lastProbeTime"),
    ]
}

/// The times, `gap` seconds apart, of a writer whose clock is `skew` seconds behind.
fn two_times(skew: i64, gap: i64) -> [String; 2] {
    let later = Timestamp::now() - SignedDuration::from_secs(skew);
    [later - SignedDuration::from_secs(gap), later].map(|time| format!("{time:.0}"))
}

#[tokio::test]
async fn a_heartbeat_is_held_for_less_than_five_seconds_whatever_the_writers_clock_says() {
    let objects = unruled("nullify").await;
    for skew in [0, 90, -90, 86_400] {
        let beats = |gap| {
            let [before, after] = two_times(skew, gap).map(|time| heartbeats(&time));
            before.into_iter().zip(after).map(<[Value; 2]>::from)
        };
        for writes in beats(5) {
            let is_held = is_held(&objects, &json!({}), writes.clone()).await;
            assert!(!is_held, "{writes:?} at a skew of {skew} s");
        }
        for writes in beats(4) {
            // On a busy machine five seconds can pass between the two writes.
            eventually(&format!("{writes:?} is held"), async || {
                is_held(&objects, &json!({}), writes.clone()).await
            })
            .await;
        }
    }
}

#[tokio::test]
async fn a_skewed_clock_does_not_keep_a_last_looked_time_from_falling_due() {
    let objects = unruled("nullify").await;
    for skew in [0, 90, -90] {
        for (gap, expected) in [(10, true), (70, false)] {
            let writes = two_times(skew, gap).map(|time| json!({"lastUpdated": time}));
            let is_held = is_held(&objects, &json!({}), writes).await;
            assert_eq!(is_held, expected, "{gap} s apart at a skew of {skew} s");
        }
    }
}

#[tokio::test]
async fn a_last_looked_time_that_passes_a_requested_time_is_stored() {
    let objects = unruled("nullify").await;
    let now = Timestamp::now();
    let ago = |seconds| format!("{:.0}", now - SignedDuration::from_secs(seconds));
    let requests = |time: String| {
        [
            json!({"spec": {"syncRequestedAt": time}}),
            json!({"spec": {"jobs": [{"notBefore": time}]}}),
            json!({"metadata": {"annotations": {"example.com/requested-at": time}}}),
        ]
    };
    let answers: [fn(String) -> Value; 3] = [
        |time| json!({"lastSyncedAt": time}),
        |time| json!({"source": {"last_checked": time}}),
        |time| json!({"conditions": [{"type": "Ready", "lastUpdateTime": time}]}),
    ];
    for (requested, expected) in [(21, true), (20, true), (19, false), (10, false), (9, true)] {
        for request in requests(ago(requested)) {
            for answer in answers {
                let writes = [20, 10].map(ago).map(answer);
                let is_held = is_held(&objects, &request, writes.clone()).await;
                assert_eq!(is_held, expected, "{writes:?} beside {request}");
            }
        }
    }
}

/// Writes two statuses in turn, and tells for each change whether it was held.
async fn alternate(objects: &Objects, statuses: &[Value; 2], changes: usize) -> Vec<bool> {
    let base = web(json!({"spec": {"size": 1}}));
    let mut stored = objects.create(base).await.ok();
    let mut held = Vec::new();
    let mut next = 0;
    for _ in 0..=changes {
        let mut sent = stored.clone();
        sent["status"] = statuses[next].clone();
        stored = objects.status().put(sent).await.ok();
        let is_held = stored["status"] != statuses[next];
        held.push(is_held);
        if !is_held {
            next = 1 - next;
        }
    }
    objects.delete("web").await.ok();
    held.split_off(1)
}

#[tokio::test]
async fn numbers_by_position_and_empty_objects_are_stored_however_often_they_change() {
    let objects = unruled("nullify").await;
    let pairs = [
        [json!([true, false]), json!([false, true])],
        [json!([1, 2, 3]), json!([3, 1, 2])],
        [json!([0.5, 2]), json!([2, 0.5])],
        [json!([[1, 2], [3, 4]]), json!([[2, 1], [3, 4]])],
        [
            json!([{"name": "a", "up": [0, 1]}]),
            json!([{"name": "a", "up": [1, 0]}]),
        ],
        [json!({}), json!({"running": {}})],
        [json!({"waiting": {}}), json!({"running": {}})],
        [json!({"since": 1}), json!({"since": 1, "paused": {}})],
        [
            json!([{"name": "a"}]),
            json!([{"name": "a", "draining": {}}]),
        ],
    ];
    for pair in pairs {
        let statuses = pair.map(|value| json!({"phase": "Up", "state": value}));
        assert_eq!(
            alternate(&objects, &statuses, 8).await,
            [false; 8],
            "{statuses:?}"
        );
    }
}

#[tokio::test]
async fn a_reordered_or_empty_list_is_stored_three_times_and_then_held() {
    let objects = unruled("nullify").await;
    let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
    let pairs = [
        [
            json!({"replicas": ["a", "b"]}),
            json!({"replicas": ["b", "a"]}),
        ],
        [json!({"pools": [a, b]}), json!({"pools": [b, a]})],
        [json!({"phase": "Up"}), json!({"phase": "Up", "items": []})],
    ];
    for statuses in pairs {
        let held = alternate(&objects, &statuses, 6).await;
        // Evidence can only be lost, as when a call fails open, and then more is stored.
        assert!(held[..3] == [false; 3] && held[5], "{statuses:?}: {held:?}");
    }
}
