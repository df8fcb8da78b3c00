//! The errors of LBC's reconcile, in LBC's own wording.

use itertools::Itertools;
use jiff::Timestamp;

use super::{deploy, watch};
use crate::diagnose::{Finding, GroupReport};
use crate::model::{Field, MemberState, Protocol};
use crate::sim::aws::{Account, names};

pub enum LbcError {
    /// The group cannot be loaded. LBC logs this and emits no Event.
    Load,
    Build(String),
    /// An AWS call fails.
    Deploy {
        operation: &'static str,
        refusal: String,
    },
    Finalizer {
        is_added: bool,
        denial: String,
    },
}

impl LbcError {
    pub fn waf_denied(acl: &str) -> Self {
        let role = format!("arn:aws:sts::{}:assumed-role/{}-lbc/controller", names::ACCOUNT, names::CLUSTER);
        let refusal = format!(
            "api error AccessDeniedException: User: {role} is not authorized to perform: wafv2:AssociateWebACL on resource: {acl}"
        );
        Self::Deploy { operation: "WAFV2: AssociateWebACL", refusal }
    }

    /// The reason and message of the error's Event.
    pub fn event(&self, now: Timestamp) -> Option<(&'static str, String)> {
        let (reason, stage, error) = match self {
            Self::Load => return None,
            Self::Build(error) => ("FailedBuildModel", "build model", error.clone()),
            Self::Finalizer { is_added: true, denial } => ("FailedAddFinalizer", "add finalizer", denial.clone()),
            Self::Finalizer { denial, .. } => ("FailedRemoveFinalizer", "remove finalizer", denial.clone()),
            // Each AWS error has a unique request id.
            Self::Deploy { operation, refusal } => {
                let id = fastrand::Rng::with_seed(now.as_microsecond().unsigned_abs()).u64(..);
                let response = format!("https response error StatusCode: 400, RequestID: {id:016x}");
                ("FailedDeployModel", "deploy model", format!("operation error {operation}, {response}, {refusal}"))
            }
        };
        Some((reason, format!("Failed {stage} due to {error}")))
    }
}

pub fn on_loading(report: &GroupReport) -> Result<(), LbcError> {
    let mut members = report.group.members.iter();
    let is_order = |it: &Finding| it.origin.as_ref().is_some_and(|origin| origin.field == Field::alb("group.order"));
    let fails = members.any(|it| it.claimed && matches!(it.state, MemberState::InvalidClass(_)))
        || report.findings.iter().any(|it| it.effect.blocks() && is_order(it));
    if fails { Err(LbcError::Load) } else { Ok(()) }
}

pub fn on_building(report: &GroupReport, account: &Account) -> Result<(), LbcError> {
    const PROTECTED: &str = "deletion_protection is enabled, cannot delete the ingress";
    if let Some(culprit) =
        report.findings.iter().filter(|it| it.code.explains(PROTECTED)).find_map(|it| it.culprit.as_ref())
    {
        return Err(LbcError::Build(format!("{PROTECTED}: {}", culprit.name())));
    }
    let is_active = |finding: &Finding| report.group.active().any(|it| Some(it.key()) == finding.culprit.as_ref());
    // LBC checks no quota before it deploys.
    let stops = |it: &&Finding| it.effect.blocks() && is_active(it) && !it.code.name.ends_with("-over-quota");
    let error = report.findings.iter().find(stops).map(|finding| wording(report, finding));
    error.or_else(|| undiscovered(report, account)).map(LbcError::Build).map_or(Ok(()), Err)
}

fn wording(report: &GroupReport, finding: &Finding) -> String {
    let culprit = finding.culprit.iter().join("");
    let secret = watch::oidc_routes(report).find(|(ingress, _)| ingress.as_str() == culprit).map(|(_, secret)| secret);
    match (finding.code.name, secret) {
        ("oidc-secret-missing", Some(secret)) => format!(r#"ingress: {culprit}: secrets "{secret}" not found"#),
        ("filter-refused", _) => {
            let filter = finding.message.rsplit(' ').next().unwrap_or_default();
            format!("Unsupported filter type: {filter}. Only request redirect is supported.")
        }
        ("setting-conflict", _) => {
            let setting = finding.message.split(" is ").next().unwrap_or_default();
            let (key, name) = setting.split_once(" in ").unwrap_or(("", setting));
            let setting = format!("{} {key}", name.replace('-', " "));
            format!("conflicting {}: {}", setting.trim_end(), finding.sides.iter().map(|it| &it.value).format(" | "))
        }
        _ => {
            format!("ingress: {culprit}: {}: {}", finding.code.fragments.first().unwrap_or(&"invalid"), finding.message)
        }
    }
}

fn undiscovered(report: &GroupReport, account: &Account) -> Option<String> {
    let secure = report.listeners.iter().filter(|it| it.protocol == Protocol::Https);
    secure.flat_map(|listener| deploy::discoverers(report, listener)).find_map(|ingress| {
        let host = ingress.hosts().find(|host| deploy::discover(account, host).next().is_none())?;
        Some(format!("ingress: {}: no certificate found for host: {host}", ingress.key()))
    })
}
