//! What holds with no policy at all.

use super::*;

#[test]
fn times_are_volatile_by_name_and_place() {
    let table = "
        {a: [{Conditions: [{LastTransitionTime: T1}]}]} | {a: [{Conditions: [{LastTransitionTime: T2}]}]} | volatile
        {conditions: [{last_heartbeat_time: T1}]}       | {conditions: [{last_heartbeat_time: T2}]}       | volatile
        {conditions: [{type: A}]}                       | {conditions: [{type: A, lastUpdateTime: T2}]}   | significant
        {a: {last_sync_time: T1}}                       | {a: {last_sync_time: T2}}                       | volatile
        {lastChecked: 2026-03-01T09:59:00Z}             | {lastChecked: T2}                               | due
        {last-polled-at: T1}                            | {last-polled-at: T2}                            | volatile
        {lastCheck: {certExpiry: T1}}                   | {lastCheck: {certExpiry: T2}}                   | significant
        {conditions: [{lastTransitionTimestamp: T1}]}   | {conditions: [{lastTransitionTimestamp: T2}]}   | volatile
        {lastChecked: v1}                               | {lastChecked: v2}                               | significant
        {lastTransitionTime: T1}                        | {lastTransitionTime: T2}                        | significant
        {observedAt: T1}                                | {observedAt: T2}                                | volatile
        {lastSeen: T1}                                  | {lastSeen: T2}                                  | volatile
        {lastSeen: 2026-03-01T09:59:59Z}                | {lastSeen: T2}                                  | due
        {lastSeen: 2026-03-01T09:00:00Z}                | {lastSeen: 2026-03-01T09:00:05Z}                | due
        {lastSync: 2026-03-02T00:00:00Z}                | {lastSync: T2}                                  | due
        {reconciledAt: T1}                              | {reconciledAt: T2}                              | significant
        {refreshTime: T1}                               | {refreshTime: T2}                               | significant";
    let table = table
        .replace("T1", "2026-03-01T10:00:05Z")
        .replace("T2", "2026-03-01T12:00:09.5+02:00");
    assert_verdicts("[]", "status", &table);
    assert_verdicts(
        "[]",
        "spec",
        "{lastUpdated: 2026-03-01T10:00:05Z} | {lastUpdated: 2026-03-01T10:00:06Z} | significant",
    );
}

#[test]
fn status_lists_may_be_permuted_or_empty() {
    assert_verdicts(
        "[]",
        "status",
        "
        {a: [{b: [x, z]}, c]}          | {a: [c, {b: [z, x]}]}          | volatile
        {a: [1, 2]}                    | {a: [2, 1]}                    | significant
        {a: [true, false]}             | {a: [false, true]}             | significant
        {lb: {ingress: [a, b]}}        | {lb: {ingress: [b, a]}}        | significant
        {pod_ips: [a, b]}              | {pod_ips: [b, a]}              | significant
        {a: [], b: null}               | {b: [], c: []}                 | spelling
        {a: [{k: 1, e: []}, {k: 2}]}   | {a: [{k: 2, e: []}, {k: 1}]}   | volatile
        {a: [null]}                    | {a: []}                        | significant
        {a: 0, b: ''}                  | {}                             | significant
        {a: []}                        | {a: {}}                        | significant
        {a: null}                      | {a: {}}                        | significant
        {state: {}}                    | {state: {running: {}}}         | significant
        {state: {running: {}}}         | {state: {waiting: {}}}         | significant",
    );
}

#[test]
fn labelled_request_ids_are_masked_and_other_ids_are_not() {
    let pairs: Value = serde_json::from_str(include_str!("../../data/request-ids.json")).unwrap();
    let rulebook = Rulebook::builtin();
    for (group, expected) in [
        ("same", Verdict::Volatile),
        ("different", Verdict::Significant),
    ] {
        assert!(pairs[group].as_array().unwrap().len() >= 8);
        for pair in pairs[group].as_array().unwrap() {
            for key in ["message", "reason"] {
                let [stored, sent] =
                    ["a", "b"].map(|side| json!({"status": {"conditions": [{key: pair[side]}]}}));
                assert_eq!(
                    verdict(&rulebook, &stored, &sent),
                    expected,
                    "{}",
                    pair["name"]
                );
            }
        }
    }
}

#[test]
fn the_catalog_is_what_stores_the_writes_that_the_defaults_would_hold() {
    let cases: Value = serde_json::from_str(
        &include_str!("../../data/catalog-cases.json").replace("@now", "2026-03-01T10:00:09Z"),
    )
    .unwrap();
    let guarded: Vec<_> = cases["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["withoutEntry"] == "held")
        .collect();
    assert!(guarded.len() >= 20);
    let earlier = regex::Regex::new("09Z-[0-9]+s").unwrap();
    for case in guarded {
        let verdict_as = |api_version: &Value| {
            let [stored, sent] = ["before", "after"].map(|side| {
                let mut object: Value =
                    serde_json::from_str(&earlier.replace_all(&case[side].to_string(), "05Z"))
                        .unwrap();
                json_patch::merge(
                    &mut object,
                    &json!({"apiVersion": api_version, "kind": case["kind"]}),
                );
                object
            });
            verdict(&Rulebook::builtin(), &stored, &sent)
        };
        assert_eq!(
            verdict_as(&case["apiVersion"]),
            Verdict::Significant,
            "{}",
            case["name"]
        );
        assert!(
            !verdict_as(&json!("example.com/v1")).is_real(),
            "{}",
            case["name"]
        );
    }
}

#[test]
fn a_time_that_passes_a_request_answers_it() {
    let cases = [
        (
            json!({"spec": {"jobs": [{"at": "2026-03-01T10:00:07Z"}]}}),
            Verdict::Significant,
        ),
        (
            json!({"spec": {"at": "2026-03-01T10:00:09Z"}}),
            Verdict::Significant,
        ),
        (
            json!({"metadata": {"annotations": {"sync": "1772359207"}}}),
            Verdict::Significant,
        ),
        (
            json!({"spec": {"at": "2026-03-01T10:00:05Z"}}),
            Verdict::Volatile,
        ),
        (
            json!({"spec": {"at": "2026-03-01T10:00:10Z"}}),
            Verdict::Volatile,
        ),
    ];
    for (request, expected) in cases {
        let [stored, sent] = ["2026-03-01T10:00:05Z", "2026-03-01T10:00:09Z"].map(|time| {
            let mut object = request.clone();
            object["status"] = json!({"lastSyncedAt": time});
            object
        });
        assert_eq!(
            verdict(&Rulebook::builtin(), &stored, &sent),
            expected,
            "{request}"
        );
    }
}
