//! What `audit -o json` said.

use std::process::Command;

use serde_json::Value;

#[derive(Debug)]
pub struct Report {
    pub status: i32,
    pub json: Value,
}

impl Report {
    #[track_caller]
    pub fn of(audit: &mut Command) -> Self {
        let output = audit.output().unwrap();
        let Ok(json) = serde_json::from_slice(&output.stdout) else { panic!("no report: {output:?}") };
        Self { status: output.status.code().unwrap(), json }
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.json[name].as_array().unwrap().iter()
    }

    #[track_caller]
    fn find(&self, list: &str, key: &str, value: &str) -> &Value {
        let Some(found) = self.list(list).find(|entry| entry[key] == value) else {
            panic!("no {value} in {list}: {:#}", self.json)
        };
        found
    }

    #[track_caller]
    pub fn named(&self, list: &str, name: &str) -> &Value {
        self.find(list, "name", name)
    }

    #[track_caller]
    pub fn group(&self, name: &str) -> &Value {
        self.named("groups", name)
    }

    /// The first with this code.
    #[track_caller]
    pub fn finding(&self, code: &str) -> &Value {
        self.find("findings", "code", code)
    }

    /// Errors and warnings.
    pub fn faults(&self) -> impl Iterator<Item = &Value> {
        self.list("findings").filter(|finding| finding["severity"] != "info")
    }

    /// The Ingresses that block a group.
    pub fn blockers(&self) -> Vec<&str> {
        let blocking = self.faults().filter(|finding| finding["effect"].as_str().unwrap().starts_with("blocks-"));
        blocking.filter_map(|finding| finding["ingress"].as_str()).collect()
    }

    /// Why `what` is unchecked, if it is.
    pub fn unchecked(&self, what: &str) -> Option<&str> {
        self.list("unchecked").find(|entry| entry["what"] == what)?["why"].as_str()
    }
}
