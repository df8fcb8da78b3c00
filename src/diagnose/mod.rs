//! From the world to findings and states. Nothing here does I/O.

mod admission;
mod analyzer;
mod aws;
mod backoff;
pub mod change;
mod checks;
mod code;
mod context;
mod dependencies;
mod evaluate;
mod finding;
mod forecast;
mod group_index;
mod history;
pub mod hops;
mod names;
mod patches;
mod saved;
mod snapshot;
mod state;
#[cfg(test)]
pub mod tests;
mod unchecked;

pub use self::admission::{AdmissionFinding, IngressWrite};
pub use self::analyzer::Analyzer;
pub use self::aws::{
    AlbCondition, AlbReport, AlbUsage, AttachedCert, AwsReport, BackendHealth, CertValidity, CertificateReport,
    DedicationForecast, HealthyTargetCount, MemberNeedingCert, QuotaGauge, StackReport,
};
pub use self::checks::{aws_accepts, codes, describes_live_state, hazards};
pub use self::code::Code;
use self::context::CheckContext;
pub use self::evaluate::CheckedGroup;
pub use self::finding::{ActionKind, ConflictSide, Finding, Impact, Severity, SuggestedAction};
pub use self::history::{is_engine_event, is_lbc_event, is_provisioning};
use self::snapshot::held_back;
pub use self::snapshot::{GroupReport, GroupState, NextRetry, RetryCertainty, Snapshot, UncheckedItem};
