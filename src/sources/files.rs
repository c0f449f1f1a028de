//! Policies from `--policy` files and directories.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::decode::decoded;
use crate::rules::Policy;

/// As much as a ConfigMap holds.
const MAX_FILE_BYTES: u64 = 1024 * 1024;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// The text of every policy file at one moment.
#[derive(Clone, PartialEq)]
pub(super) struct Texts(BTreeMap<PathBuf, String>);

/// A policy, and the file that it came from.
pub(super) struct FilePolicy {
    pub path: PathBuf,
    pub policy: Arc<Policy>,
}

impl Texts {
    /// A pipe, such as `--policy <(command)`, can be read only once, and keeps its `earlier` text.
    pub fn read(paths: &[PathBuf], earlier: Option<&Self>) -> Result<Self> {
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        let mut texts = BTreeMap::new();
        for path in paths {
            for file in files_at(path).with_context(|| cannot_read(path))? {
                let is_pipe = fs::metadata(&file).is_ok_and(|found| !found.is_file());
                let text = match earlier.and_then(|earlier| earlier.0.get(&file)) {
                    Some(text) if is_pipe => text.clone(),
                    _ => read_text(&file).with_context(|| cannot_read(&file))?,
                };
                texts.insert(file, text);
            }
        }
        Ok(Self(texts))
    }

    pub fn policies(&self) -> Result<Vec<Arc<Policy>>> {
        Ok(self.compile()?.into_iter().map(|it| it.policy).collect())
    }

    /// The policies in the order of their names.
    pub fn compile(&self) -> Result<Vec<FilePolicy>> {
        let mut by_name: BTreeMap<String, FilePolicy> = BTreeMap::new();
        for (path, text) in &self.0 {
            let file = path.display();
            // A failed command leaves an empty file behind. One that has only comments is meant.
            ensure!(!text.trim().is_empty(), "{file}: the file is empty");
            for policy in Policy::parse_all(text).with_context(|| file.to_string())? {
                let name = policy.name().to_owned();
                if let Some(other) = by_name.get(&name) {
                    let other = other.path.display();
                    bail!("{file}: a policy named {name:?} is already in {other}");
                }
                let found = FilePolicy {
                    path: path.clone(),
                    policy: Arc::new(policy),
                };
                by_name.insert(name, found);
            }
        }
        Ok(by_name.into_values().collect())
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let file = entry.path();
        // A mounted ConfigMap has hidden copies of each file, and editors hide their lock files.
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let extension = file.extension().unwrap_or_default();
        let is_policy = EXTENSIONS
            .iter()
            .any(|it| extension.eq_ignore_ascii_case(it));
        if is_policy && !is_hidden && !file.is_dir() {
            files.push(file);
        }
    }
    Ok(files)
}

fn read_text(path: &Path) -> Result<String> {
    let mut limited = decoded(File::open(path)?).take(MAX_FILE_BYTES + 1);
    let mut text = String::new();
    let outcome = limited.read_to_string(&mut text);
    ensure!(limited.limit() > 0, "a policy file may hold at most 1 MiB");
    match outcome {
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            bail!("it is not UTF-8 text; save it as UTF-8")
        }
        outcome => Ok(outcome.map(|_| text)?),
    }
}

/// Decides, from one reading after another, when the files have changed.
pub(super) struct Reloader {
    paths: Vec<PathBuf>,
    first: Texts,
    latest: Result<Texts, String>,
    settled: Result<Texts, String>,
}

impl Reloader {
    pub fn new(paths: Vec<PathBuf>, first: Texts) -> Self {
        Self {
            paths,
            latest: Ok(first.clone()),
            settled: Ok(first.clone()),
            first,
        }
    }

    /// The outcome of a change, once two readings agree on it. A file that is being written may be
    /// valid but short.
    pub fn poll(&mut self) -> Option<Result<Vec<Arc<Policy>>, String>> {
        let reading =
            Texts::read(&self.paths, Some(&self.first)).map_err(|error| format!("{error:#}"));
        if reading != self.latest {
            self.latest = reading;
            return None;
        }
        if reading == self.settled {
            return None;
        }
        self.settled = reading.clone();
        Some(reading.and_then(|texts| texts.policies().map_err(|error| format!("{error:#}"))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_caught_while_it_is_rewritten_changes_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let paths = vec![directory.path().join("p.yaml")];
        let write = |text: &str| fs::write(&paths[0], text).unwrap();
        write("# one");
        let mut reloader = Reloader::new(paths.clone(), Texts::read(&paths, None).unwrap());
        let mut changes = |text| {
            write(text);
            reloader.poll().is_some()
        };
        assert_eq!(
            ["", "# one", "# one", "# two", "# two", "# two"].map(&mut changes),
            [false, false, false, false, true, false]
        );
    }
}
