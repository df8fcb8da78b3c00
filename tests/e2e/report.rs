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

    fn list(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.json[name].as_array().unwrap().iter()
    }

    #[track_caller]
    pub fn group(&self, name: &str) -> &Value {
        let Some(group) = self.list("groups").find(|group| group["name"] == name) else {
            panic!("no group {name}: {:#}", self.json)
        };
        group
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
