//! The findings that a report counts, but neither shows nor fails on.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::explain;
use crate::diagnose::{Code, Finding, Impact, Snapshot, hazards};
use crate::model::{IGNORE, ObjectKey, World};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum IgnoredBy {
    Flag,
    Annotation,
    Baseline,
}

/// One `--ignore CODE[:NS/NAME]`.
#[derive(Clone, Debug)]
pub struct IgnoreRule {
    code: Code,
    ingress: Option<ObjectKey>,
}

impl FromStr for IgnoreRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (code, ingress) = text.split_once(':').map_or((text, None), |(code, ingress)| (code, Some(ingress)));
        let ingress =
            ingress.map(ObjectKey::parse_member).transpose().map_err(|_| "expected CODE, or CODE:NAMESPACE/NAME")?;
        Ok(Self { code: explain::find(code).map_err(|error| error.to_string())?, ingress })
    }
}

/// The findings of an earlier `-o json` report.
#[derive(Default, Deserialize)]
pub struct Baseline {
    findings: Vec<KnownFinding>,
}

/// What makes a finding the same as an earlier one. Its message holds times and counts, and so does not.
#[derive(PartialEq, Eq, Hash, Deserialize)]
struct KnownFinding {
    code: String,
    severity: String,
    group: Option<String>,
    ingress: Option<String>,
    /// A Gateway's member, where there is no Ingress.
    member: Option<KnownMember>,
    field: Option<String>,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct KnownMember {
    kind: String,
    name: String,
}

impl KnownFinding {
    fn of(finding: &Finding) -> Self {
        Self {
            code: finding.code.to_string(),
            severity: finding.severity.to_string(),
            group: finding.group.as_ref().map(ToString::to_string),
            ingress: finding.ingress().map(ToString::to_string),
            member: finding
                .culprit
                .as_ref()
                .map(|key| KnownMember { kind: key.member_kind().to_string(), name: key.without_kind().into() }),
            field: finding.origin.as_ref().map(|origin| origin.field.to_string()),
        }
    }

    /// Drops a field under `spec.rules`, whose index shifts as rules are added.
    fn unindexed(self) -> Self {
        let member = self.member.filter(|_| self.ingress.is_none());
        Self { member, field: self.field.filter(|field| !field.starts_with("spec.rules[")), ..self }
    }
}

pub struct Silencer {
    rules: Vec<IgnoreRule>,
    /// How many more findings of each kind the baseline accounts for.
    known: HashMap<KnownFinding, usize>,
}

impl Silencer {
    pub fn new(rules: Vec<IgnoreRule>, baseline: Baseline) -> Self {
        Self { rules, known: baseline.findings.into_iter().map(KnownFinding::unindexed).counts() }
    }

    /// Takes the silenced findings out of a snapshot. `world` has the culprits' annotations.
    pub fn take(mut self, snapshot: &mut Snapshot, world: &World) -> Vec<(Finding, IgnoredBy)> {
        let groups = snapshot.groups.iter_mut().filter(|report| !report.findings.is_empty());
        let mut silenced = Vec::new();
        for findings in
            [&mut snapshot.cluster_findings].into_iter().chain(groups.map(|it| &mut Arc::make_mut(it).findings))
        {
            findings
                .retain(|finding| self.reason(finding, world).map(|by| silenced.push((finding.clone(), by))).is_none());
        }
        silenced
    }

    fn reason(&mut self, finding: &Finding, world: &World) -> Option<IgnoredBy> {
        let is_named = |rule: &IgnoreRule| {
            let is_meant =
                |key: &ObjectKey| finding.culprits().any(|it| it == key || it.without_kind() == key.as_str());
            rule.code == finding.code && rule.ingress.as_ref().is_none_or(is_meant)
        };
        // A member's author may not waive what stops or exposes other members.
        let is_own = finding.effect > Impact::BlocksDeletion && !hazards::CODES.contains(&finding.code);
        let culprit =
            finding.culprit.as_ref().filter(|_| is_own).and_then(|key| world.object(&key.member_object()).found());
        let codes = culprit.and_then(|member| member.metadata().annotation(IGNORE)).unwrap_or_default();
        if self.rules.iter().any(is_named) {
            return Some(IgnoredBy::Flag);
        } else if codes.split(',').any(|code| code.trim() == finding.code.name) {
            return Some(IgnoredBy::Annotation);
        }
        let left = self.known.get_mut(&KnownFinding::of(finding).unindexed())?;
        *left = left.checked_sub(1)?;
        Some(IgnoredBy::Baseline)
    }
}
