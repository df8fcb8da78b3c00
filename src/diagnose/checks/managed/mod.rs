//! The checks that apply only to managed groups, which albscope's own engine reconciles.

pub mod errors;
pub mod holds;
pub mod limits;
pub mod moves;
pub mod named_groups;

use super::{listeners, stacks};
use crate::diagnose::{Finding, Impact, Severity};

/// Adjusts the shared checks' findings, which assume LBC or KIAC, to their effect under albscope's engine.
pub fn adjust_effects(findings: &mut Vec<Finding>) {
    // The engine holds an HTTP-only member back instead, which has its own finding.
    findings.retain(|finding| finding.code != listeners::SSL_REDIRECT_DROPS_ROUTES);
    for finding in findings {
        if [stacks::ROLLED_BACK, stacks::FAILED].contains(&finding.code) {
            // A stack keeps its failed status after the engine has moved on. The engine reports who is held back.
            (finding.effect, finding.severity) = (Impact::Risk, Severity::Warning);
        } else if finding.effect == Impact::BlocksGroup && finding.culprit.is_some() && finding.code != stacks::STUCK {
            finding.effect = Impact::BlocksIngress;
        }
    }
}
