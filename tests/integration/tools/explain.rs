use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{json_lines, object, on_stream, time, verdicts, widget};
use crate::support::{PATIENCE, Scratch, fixpoint, run};

const AS_JSON: &[&str] = &["explain", "-o", "json"];

#[tokio::test]
async fn shows_each_difference_with_its_kind_and_rule() {
    let files = Scratch::new();
    let [old, new] = [1, 2].map(|n| {
        let status = json!({"conditions": [{"type": "Ready", "lastTransitionTime": time(n)}]});
        let revision = widget(
            n,
            json!({"spec": {"size": n, "hosts": [n, 3 - n]}, "status": status}),
        );
        files.write(&n.to_string(), revision.to_string())
    });
    let policy =
        "{apiVersion: fixpoint.dev/v1alpha1, kind: WritePolicy, metadata: {name: mine}, spec: {
        match: [{group: example.com, kind: Widget}],
        rules: [{path: spec.hosts, treatAs: unordered}, {path: spec.size, treatAs: volatile}]}}";
    let policy = files.write("policy.yaml", policy);
    let explain =
        async |flags: &[&str]| run(fixpoint(&[&["explain", &old, &new], flags].concat()), "").await;

    let expected = r#"significant  Widget.example.com team-a/web  (1 -> 2)
  significant  spec.hosts                                        reordered [1,2] -> [2,1]
  significant  spec.size                                         1 -> 2
  volatile     status.conditions[type=Ready].lastTransitionTime  "2026-03-01T10:00:01Z" -> "2026-03-01T10:00:02Z"  built-in/condition-times
"#;
    assert_eq!(explain(&[]).await.ok(), expected);
    assert_eq!(explain(&["--fail-on", "change"]).await.code, Some(1));
    assert_eq!(
        explain(&["--fail-on", "change", "--policy", &policy])
            .await
            .code,
        Some(0)
    );

    let held = explain(&["--policy", &policy, "-o", "json"]).await;
    assert_eq!(
        (held.code, verdicts(&held)),
        (Some(1), vec!["volatile".into()])
    );
    let expected = json!({
        "path": "spec.size", "class": "volatile", "rule": "policy/mine",
        "change": "changed", "old": 1, "new": 2,
    });
    assert_eq!(json_lines(&held)[0]["differences"][0], expected);
}

#[tokio::test]
async fn goes_by_the_revisions_own_clock() {
    let managed = |second| {
        let entry = json!({"manager": "m", "time": time(second), "fieldsV1": {"f:status": {}}});
        json!({"managedFields": [entry]})
    };
    let heartbeat =
        |second| json!({"status": {"lastChecked": time(second), "expires": time(9_000_000)}});
    let zones = |zones| json!({"status": {"zones": zones}});
    let managed_zones =
        |zones, second| json!({"metadata": managed(second), "status": {"zones": zones}});
    let failure =
        |id: &str| json!({"status": {"message": format!("denied, RequestID: {}", id.repeat(16))}});
    let cases = [
        (heartbeat(0), heartbeat(2), "volatile"),
        (heartbeat(0), heartbeat(90), "due"),
        (zones(["a", "b"]), zones(["b", "a"]), "volatile"),
        (failure("a"), failure("b"), "volatile"),
        (
            managed_zones(["a", "b"], 0),
            managed_zones(["b", "a"], 2),
            "volatile",
        ),
        (
            managed_zones(["a", "b"], 0),
            managed_zones(["b", "a"], 90),
            "due",
        ),
        (managed_zones(["a", "b"], 0), zones(["a", "b"]), "identical"),
    ];
    for (old, new, verdict) in cases {
        let output = on_stream(AS_JSON, [widget(1, old), widget(2, new.clone())]).await;
        assert_eq!(verdicts(&output), [verdict], "{new}");
    }
}

#[tokio::test]
async fn follows_interleaved_objects_through_lists_and_watch_events() {
    let named = |name: &str, uid: &str, version, size: u8| {
        let mut object = widget(
            version,
            json!({"spec": {"size": size}, "metadata": {"uid": uid}}),
        );
        object["metadata"]["name"] = name.into();
        object
    };
    let event = |action: &str, object: Value| json!({"type": action, "object": object});
    let listed = [named("a", "1", 1, 1), named("b", "2", 2, 5)];
    let stream = [
        json!({"apiVersion": "v1", "kind": "List", "items": listed}),
        event("MODIFIED", named("a", "1", 3, 2)),
        event("BOOKMARK", json!({"metadata": {"resourceVersion": "3"}})),
        event(
            "ERROR",
            json!({"kind": "Status", "message": "too old resource version"}),
        ),
        event("ADDED", named("a", "1", 3, 2)),
        named("b", "2", 4, 5),
        event("DELETED", named("a", "1", 5, 2)),
        named("b", "3", 6, 7),
    ];
    let output = on_stream(AS_JSON, stream).await;
    assert_eq!(
        verdicts(&output),
        ["significant", "identical", "deleted", "created"]
    );
    assert!(
        output.stderr.contains("too old resource version"),
        "{output:?}"
    );
}

#[tokio::test]
async fn objects_cannot_drive_the_terminal_and_secrets_stay_secret() {
    let hostile = |n: usize| {
        let text = format!("\u{1b}[2J\u{9b}\u{202e}\nforged{n}");
        let entry = json!({"manager": text, "fieldsV1": {"f:spec": {}}});
        let spec = json!({"k\u{9b}\n": text, "l": [{"name": text}]});
        widget(
            n,
            json!({"metadata": {"managedFields": [entry]}, "spec": spec}),
        )
    };
    let secret = |n: usize| {
        let copy =
            json!({"kubectl.kubernetes.io/last-applied-configuration": format!("hunter{n}")});
        let data = json!({"password": format!("hunter {n}"), format!("key{n}"): "hunter"});
        object(
            "v1",
            "Secret",
            n,
            json!({"metadata": {"annotations": copy}, "data": data}),
        )
    };
    for args in [&["explain"], AS_JSON, &["explain", "--suggest"], &["hash"]] {
        let output = on_stream(args, [hostile(1), secret(1), hostile(2), secret(2)]).await;
        let text = format!("{}{}", output.stdout, output.stderr);
        assert!(
            text.contains("Secret") && text.contains("Widget") && output.code == Some(0),
            "{text}"
        );
        for forbidden in ["\u{1b}", "\u{9b}", "\u{202e}", "\nforged", "hunter"] {
            assert!(
                !text.contains(forbidden),
                "{args:?} prints {forbidden:?}: {text}"
            );
        }
    }
}

fn piped(args: &[&str]) -> tokio::process::Child {
    let mut command = tokio::process::Command::from(fixpoint(args));
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

#[tokio::test]
async fn shows_a_write_as_it_arrives_and_counts_it_once() {
    let revision = |n| widget(n, json!({"spec": {"size": n}}));
    let as_yaml = |n| format!("---\n{}", serde_saphyr::to_string(&revision(n)).unwrap());
    // A YAML document is complete only when the next one begins.
    let forms = [
        ([1, 2, 3, 4].map(as_yaml), 1),
        ([1, 2, 3, 4].map(|n| revision(n).to_string()), 0),
    ];
    for (stream, lag) in forms {
        let mut child = piped(&["explain", "-o", "json", "-"]);
        let (mut stdin, mut lines) = (
            child.stdin.take().unwrap(),
            BufReader::new(child.stdout.take().unwrap()).lines(),
        );
        let mut next = async || {
            let line = tokio::time::timeout(PATIENCE, lines.next_line())
                .await
                .expect("a line while the input is open");
            serde_json::from_str::<Value>(&line.unwrap().unwrap()).unwrap()
        };
        for (index, document) in stream.iter().enumerate() {
            stdin.write_all(document.as_bytes()).await.unwrap();
            if index > lag {
                let version = index + 1 - lag;
                assert_eq!(next().await["resourceVersion"], version.to_string());
            }
        }
        drop(stdin);
        for _ in 0..lag {
            assert_eq!(next().await["resourceVersion"], "4");
        }
        assert_eq!(next().await["verdicts"], json!({"significant": 3}));
    }
}

#[tokio::test]
async fn a_reader_that_leaves_is_no_error() {
    for command in ["explain", "hash"] {
        let mut child = piped(&[command, "-"]);
        drop(child.stdout.take());
        let stream = [1, 2]
            .map(|n| widget(n, json!({"spec": n})).to_string())
            .concat();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stream.as_bytes())
            .await
            .unwrap();
        let mut stderr = String::new();
        child
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut stderr)
            .await
            .unwrap();
        assert_eq!(
            (child.wait().await.unwrap().code(), &*stderr),
            (Some(0), "")
        );
    }
}
