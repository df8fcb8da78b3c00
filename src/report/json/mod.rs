//! The audit as JSON. Fields may be added, but never renamed or removed.

mod aws;

use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;

pub(super) use self::aws::JsonInventory;
use super::{Audit, IgnoredBy};
use crate::diagnose::{self, GroupReport, GroupState, Impact, RetryCertainty, Severity};
use crate::files::{FileError, FileLocation};
use crate::model::objects::FieldWrite;
use crate::model::{DeployedBy, GroupKind, Member, ObjectKey, ObjectRef, Owner};

/// The limit on a finding's listed sides, holders and other culprits, which keeps a very large conflict short.
const MAX_LISTED: usize = 20;

pub fn write(out: &mut impl Write, audit: &Audit<'_>) -> io::Result<()> {
    let report = JsonAudit {
        schema_version: 1,
        cluster: audit.cluster,
        at: audit.now,
        controllers: JsonController::all(audit.snapshot),
        groups: audit.snapshot.groups.iter().map(|report| JsonGroup::new(report)).collect(),
        aws: JsonInventory::new(&audit.snapshot.aws, audit.now),
        findings: JsonFinding::all(audit),
        unchecked: audit.snapshot.unchecked.iter().map(JsonUnchecked::from).collect(),
        input_errors: audit.problems,
    };
    super::write_json(out, &report)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonAudit<'a> {
    schema_version: u32,
    cluster: &'a str,
    at: Timestamp,
    controllers: Vec<JsonController<'a>>,
    groups: Vec<JsonGroup<'a>>,
    #[serde(flatten)]
    aws: JsonInventory,
    findings: Vec<JsonFinding<'a>>,
    unchecked: Vec<JsonUnchecked<'a>>,
    input_errors: &'a [FileError],
}

#[derive(Serialize)]
pub(super) struct JsonController<'a> {
    owner: Owner,
    /// `None` if the release was not seen, so that the newest is assumed.
    version: Option<String>,
    deployment: Option<&'a ObjectKey>,
}

impl<'a> JsonController<'a> {
    pub fn all(snapshot: &'a diagnose::Snapshot) -> Vec<Self> {
        let each = snapshot.controllers.iter().map(|lbc| Self {
            owner: lbc.owner(),
            version: lbc.version.map(|version| version.to_string()),
            deployment: lbc.deployment.as_ref(),
        });
        each.collect()
    }
}

#[derive(Serialize)]
pub(super) struct JsonObject {
    kind: String,
    name: ObjectKey,
}

impl From<ObjectRef> for JsonObject {
    fn from(object: ObjectRef) -> Self {
        Self { kind: object.kind.to_string(), name: object.key }
    }
}

#[derive(Serialize)]
struct JsonGroup<'a> {
    name: &'a str,
    kind: GroupKind,
    owner: Owner,
    state: GroupState,
    summary: &'a str,
    /// The Ingresses, or a Gateway's routes.
    members: Vec<&'a ObjectKey>,
    retry: Option<JsonRetry>,
    /// An estimate.
    #[serde(rename = "blockedSince")]
    blocked_since: Option<Timestamp>,
}

impl<'a> JsonGroup<'a> {
    fn new(report: &'a GroupReport) -> Self {
        Self {
            name: &report.group.id.name,
            kind: report.group.id.kind,
            owner: report.group.id.owner,
            state: report.state,
            summary: &report.summary,
            blocked_since: report.blocked_since(),
            members: report
                .group
                .members
                .iter()
                .filter(|it| it.gateway().is_none() || it.route().is_some())
                .map(Member::key)
                .collect(),
            retry: report.retry.map(|diagnose::NextRetry { at, failures, certainty }| JsonRetry {
                at: at.round(jiff::Unit::Second).unwrap_or(at),
                failures,
                estimated: certainty != RetryCertainty::Exact,
                upper_bound: certainty == RetryCertainty::UpperBound,
            }),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonRetry {
    at: Timestamp,
    failures: Option<u32>,
    estimated: bool,
    upper_bound: bool,
}

#[derive(Serialize)]
pub(super) struct JsonFinding<'a> {
    code: &'static str,
    severity: Severity,
    effect: Impact,
    group: Option<&'a str>,
    subject: Option<JsonObject>,
    ingress: Option<&'a ObjectKey>,
    /// The group's member through which the fault acts, such as the route that uses a faulty Service.
    member: Option<JsonObject>,
    #[serde(rename = "otherCulprits")]
    other_culprits: &'a [ObjectKey],
    #[serde(rename = "culpritCount")]
    culprit_count: usize,
    related: &'a [ObjectKey],
    field: Option<String>,
    /// The object that has the field.
    object: Option<String>,
    message: &'a str,
    fix: String,
    /// The fix as a JSON Patch of the culprit.
    patch: Option<Vec<serde_json::Value>>,
    changed: Option<&'a FieldWrite>,
    #[serde(rename = "deployedBy")]
    deployed_by: Option<&'a DeployedBy>,
    sides: Vec<JsonSide<'a>>,
    event: Option<JsonEvent<'a>>,
    location: Option<&'a FileLocation>,
    ignored: Option<IgnoredBy>,
}

impl<'a> JsonFinding<'a> {
    pub fn all(audit: &'a Audit<'_>) -> Vec<Self> {
        audit.all_findings().map(|(finding, ignored)| Self::new(finding, audit.location(finding), ignored)).collect()
    }

    pub fn new(finding: &'a diagnose::Finding, location: Option<&'a FileLocation>, ignored: Option<IgnoredBy>) -> Self {
        let side = |diagnose::ConflictSide { value, holders }: &'a _| JsonSide {
            value,
            holders: &holders[..holders.len().min(MAX_LISTED)],
            holder_count: holders.len(),
        };
        Self {
            code: finding.code.name,
            severity: finding.severity,
            effect: finding.effect,
            group: finding.group.as_ref().map(|group| &*group.name),
            subject: finding.subject().map(JsonObject::from),
            ingress: finding.ingress(),
            member: finding.culprit.as_ref().map(|key| key.member_object().into()),
            other_culprits: &finding.other_culprits[..finding.other_culprits.len().min(MAX_LISTED)],
            culprit_count: finding.culprits().count(),
            related: &finding.related,
            field: finding.origin.as_ref().map(|origin| origin.field.to_string()),
            object: finding.origin.as_ref().map(|origin| origin.object.to_string()),
            message: &finding.message,
            fix: finding.fix_and_action(),
            patch: finding.patch.as_ref().map(|patch| patch.operations()),
            changed: finding.changed.as_ref(),
            deployed_by: finding.deployed_by.as_deref(),
            sides: finding.sides.iter().take(MAX_LISTED).map(side).collect(),
            event: finding.event.as_deref().map(|event| JsonEvent {
                reason: &event.reason,
                message: &event.message,
                last_seen: event.last_seen(),
            }),
            location,
            ignored,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonSide<'a> {
    value: &'a str,
    holders: &'a [ObjectKey],
    holder_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct JsonEvent<'a> {
    reason: &'a str,
    message: &'a str,
    last_seen: Option<Timestamp>,
}

#[derive(Serialize)]
pub(super) struct JsonUnchecked<'a> {
    what: &'static str,
    why: &'static str,
    detail: &'a str,
}

impl<'a> From<&'a diagnose::UncheckedItem> for JsonUnchecked<'a> {
    fn from(unchecked: &'a diagnose::UncheckedItem) -> Self {
        Self { what: unchecked.what, why: unchecked.why.name(), detail: &unchecked.detail }
    }
}
