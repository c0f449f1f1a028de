//! What every command has in common, and how `serve` refuses to start.

use std::process::{Command, Stdio};

use crate::support::{Authority, Output, Scratch, fixpoint, run};

#[track_caller]
pub fn assert_one_line_error(output: &Output, parts: &[&str]) {
    assert_eq!(
        (output.code, output.stderr.lines().count()),
        (Some(2), 1),
        "{output:?}"
    );
    assert!(
        output.stderr.starts_with("error: ")
            && parts.iter().all(|part| output.stderr.contains(part)),
        "{output:?}"
    );
}

#[tokio::test]
async fn linked_as_a_kubectl_plugin_it_says_so_in_its_usage() {
    let files = Scratch::new();
    std::os::unix::fs::symlink(fixpoint(&[]).get_program(), files.join("kubectl-fixpoint"))
        .unwrap();
    let mut plugin = Command::new(files.join("kubectl-fixpoint"));
    plugin.args(["stamp", "--help"]);
    assert!(
        run(plugin, "")
            .await
            .ok()
            .contains("Usage: kubectl fixpoint stamp")
    );
    assert!(
        run(fixpoint(&["stamp", "--help"]), "")
            .await
            .ok()
            .contains("Usage: fixpoint stamp")
    );
}

#[tokio::test]
async fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            run(fixpoint(&["completions", shell]), "")
                .await
                .ok()
                .contains("admin-listen"),
            "{shell}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = fixpoint(&["completions", "bash"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!(
        (
            output.status.code(),
            String::from_utf8_lossy(&output.stderr)
        ),
        (Some(0), "".into())
    );
}

#[tokio::test]
async fn serve_does_not_adopt_the_cluster_in_the_home_directory() {
    let home = Scratch::new();
    std::fs::create_dir(home.join(".kube")).unwrap();
    home.write(".kube/config", "reading this would be another error");
    let mut serve = fixpoint(&["serve"]);
    serve.env("HOME", home.path());
    assert_one_line_error(&run(serve, "").await, &["--tls-cert", "KUBECONFIG"]);
}

#[tokio::test]
async fn serve_names_what_keeps_it_from_starting() {
    let (files, identity) = (Scratch::new(), Authority::new().issue());
    let (certificate, key) = (
        files.write("tls.crt", identity.certificate),
        files.write("tls.key", identity.key),
    );
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let misspelt = files.write(
        "misspelt.yaml",
        "{apiVersion: fixpoint.dev/v1alpha1, kind: WritePolicy, metadata: {name: widgets},
          spec: {match: [{group: example.com, kind: Widget}],
          rules: [{path: status.a, treatAs: volatile, maxAge: 1m}]}}",
    );
    let cases: [(&[&str], &[&str]); 3] = [
        (
            &["--admin-listen", &taken],
            &[&taken, "--admin-listen", "in use"],
        ),
        (&["--policy", &misspelt], &["misspelt.yaml", "maxAge"]),
        (
            &["--kubeconfig", &files.join("absent")],
            &["kubeconfig", "absent"],
        ),
    ];
    for (flags, parts) in cases {
        let mut serve = fixpoint(&[
            "serve",
            "--listen=127.0.0.1:0",
            "--tls-cert",
            &certificate,
            "--tls-key",
            &key,
        ]);
        serve.args(flags);
        let mut output = run(serve, "").await;
        output.stderr = output
            .stderr
            .lines()
            .skip_while(|line| line.starts_with('{'))
            .collect::<Vec<_>>()
            .join("\n");
        assert_one_line_error(&output, parts);
    }
}
