//! A group's state: what the checks found, weighed against what its owner last said.

use std::sync::Arc;

use super::{Finding, Retry, State, Subject};
use crate::model::objects::Event;

pub struct Verdict {
    pub state: State,
    pub summary: String,
    pub retry: Option<Retry>,
    pub events: Vec<Arc<Event>>,
}

/// Takes the findings of the configuration checks; adds those about Events and deletions.
pub fn judge(_subject: &Subject<'_>, _findings: &mut Vec<Finding>) -> Verdict {
    Verdict { state: State::Unknown, summary: String::new(), retry: None, events: Vec::new() }
}

/// Findings about the controllers themselves.
pub fn cluster_findings(_controllers: &crate::model::Controllers) -> Vec<Finding> {
    Vec::new()
}
