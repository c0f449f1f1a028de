//! Reads the shipped files, and finds things in rendered manifests.

use std::process::Command;

use serde_json::Value;

use crate::support::{Scratch, repository, run};

/// The documents of a YAML stream, without the empty ones.
pub fn documents(yaml: &str) -> Vec<Value> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("valid YAML");
    documents.retain(|document| !document.is_null());
    documents
}

/// A file in this repository.
pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).expect(path)
}

/// The objects in `install.yaml`.
pub fn shipped() -> Vec<Value> {
    documents(&read("manifests/install.yaml"))
}

#[track_caller]
pub fn first_of_kind<'a>(kind: &str, objects: &'a [Value]) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("there is no {kind}"))
}

#[track_caller]
pub fn first_named<'a>(name: &str, objects: &'a [Value]) -> &'a Value {
    let has_name = |object: &&Value| object["metadata"]["name"] == name;
    let found = objects.iter().find(has_name);
    found.unwrap_or_else(|| panic!("nothing is named {name}"))
}

/// The items of a list. Anything else has none.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The strings in a list of strings.
pub fn strings(list: &Value) -> Vec<&str> {
    items(list).map(|item| item.as_str().unwrap()).collect()
}

/// Writes a shell script and returns its path. Another process does the writing, because a file
/// that this one had open could still be open in a forked child, and then could not be run.
pub async fn executable(files: &Scratch, name: &str, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"cat >"$0" && chmod +x "$0""#, &files.join(name)]);
    run(shell, &format!("#!/bin/sh\n{script}\n")).await.ok();
    files.join(name)
}
