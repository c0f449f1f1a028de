//! The make targets, as far as they can be tried without a build.

use std::process::Command;

use super::{documents, read, shipped, the};
use crate::support::{Scratch, Serve, repository, run};

/// Another process writes the script: a file that this one had open could still be busy in a child when it is run.
pub async fn executable(files: &Scratch, name: &str, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"cat >"$0" && chmod +x "$0""#, &files.join(name)]);
    run(shell, &format!("#!/bin/sh\n{script}\n")).await.ok();
    files.join(name)
}

#[tokio::test]
async fn make_deploy_changes_the_image_and_nothing_else() {
    const IMAGE: &str = "registry.example.com:5000/team/fixpoint@sha256:abc";
    let (files, mut make) = (Scratch::new(), Command::new("make"));
    let kubectl = executable(&files, "kubectl", r#"if [ "$1" = apply ]; then cat; fi"#).await;
    make.args([
        "--silent",
        "deploy",
        &format!("IMAGE={IMAGE}"),
        &format!("KUBECTL={kubectl}"),
    ]);
    make.current_dir(repository(""))
        .env_remove("MAKEFLAGS")
        .env_remove("MAKELEVEL");

    let mut expected = shipped();
    let deployment = expected
        .iter_mut()
        .find(|object| object["kind"] == "Deployment")
        .unwrap();
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = IMAGE.into();
    assert!(documents(&run(make, "").await.ok()) == expected);
}

#[test]
fn the_chart_and_the_default_image_have_the_crates_version() {
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    assert_eq!(
        documents(&read("manifests/chart/Chart.yaml"))[0]["version"],
        VERSION
    );
    let pod = the("Deployment", &shipped())["spec"]["template"]["spec"].clone();
    assert_eq!(pod["containers"][0]["image"], format!("fixpoint:{VERSION}"));
}

#[tokio::test]
async fn cargo_finds_all_it_needs_in_the_images_build_context() {
    let (context, mut copy, mut cargo) = (
        Scratch::new(),
        Command::new("cp"),
        Command::new(env!("CARGO")),
    );
    copy.arg("-R").args(
        read(".dockerignore")
            .lines()
            .filter_map(|line| line.strip_prefix('!'))
            .map(repository),
    );
    copy.arg(context.path());
    run(copy, "").await.ok();
    // Asked for a binary that is not there, cargo checks the manifest's targets and then compiles nothing.
    cargo
        .args(["build", "--offline", "--locked", "--bin=none"])
        .current_dir(context.path());
    let complaint = run(cargo, "").await.stderr;
    assert!(complaint.contains("no bin target named"), "{complaint}");
}

#[tokio::test]
async fn development_certificates_are_served_and_trusted() {
    let mut webhook = Serve::default().standalone().await;
    let mut generate = Command::new(repository("certs/generate.sh"));
    generate.arg(webhook.files.path());
    run(generate, "").await.ok();

    webhook.restart().await;
    webhook.ca_pem = std::fs::read_to_string(webhook.files.join("ca.crt")).unwrap();
    assert_eq!(webhook.post("/mutate/audit", "").await.code, 400);
}
