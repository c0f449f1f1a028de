//! The examples in the manual do what it says.

use super::*;
use crate::support::repository;

fn pages() -> Vec<String> {
    let docs = std::fs::read_dir(repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.chain([repository("README.md")])
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn every_policy_in_the_manual_is_valid() {
    let pages = pages();
    let blocks = pages
        .iter()
        .flat_map(|page| page.split("```yaml\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap());
    let policies: Vec<_> = blocks
        .filter(|block| block.contains("kind: WritePolicy"))
        .collect();
    assert!(policies.len() >= 4);
    for policy in policies {
        assert_eq!(
            Policy::parse_all(policy)
                .unwrap_or_else(|error| panic!("{error} in\n{policy}"))
                .len(),
            1
        );
    }
}

#[test]
fn every_example_in_the_policy_reference_has_its_verdict() {
    let page = std::fs::read_to_string(repository("docs/policies.md")).unwrap();
    let table = page
        .split_once("| rule | stored | sent | verdict |\n")
        .unwrap()
        .1;
    let rows: Vec<_> = table
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with('|'))
        .collect();
    assert!(rows.len() >= 12);
    for row in rows {
        let [_, rule, stored, sent, verdict, _] = row
            .split('|')
            .map(|cell| cell.trim().trim_matches('`'))
            .collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        assert_verdicts(
            &format!("[{{path: spec.x, {rule}}}]"),
            "spec",
            &format!("{{x: {stored}}} | {{x: {sent}}} | {verdict}"),
        );
    }
}
