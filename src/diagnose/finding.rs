//! One thing that is wrong: whose fault it is, what it does, and how to fix it.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::Code;
use super::hops::HopKind;
use crate::model::objects::{Event, FieldWrite};
use crate::model::{DeployedBy, Field, FieldChange, GroupId, IngressPatch, ObjectKey, ObjectRef, Origin};
use crate::text::{shell_word, span};

/// A finding's severity, ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

/// A finding's effect on reconciliation or traffic, ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Impact {
    BlocksGroup,
    /// Only the culprit is blocked: it is alone in its group, or is held back.
    BlocksIngress,
    BlocksDeletion,
    SilentMisroute,
    Tolerated,
    Risk,
}

impl Impact {
    /// Whether the finding makes the controller's next reconcile fail.
    pub fn blocks(self) -> bool {
        matches!(self, Self::BlocksGroup | Self::BlocksIngress)
    }

    fn usual_severity(self) -> Severity {
        match self {
            Self::BlocksGroup | Self::BlocksIngress | Self::BlocksDeletion => Severity::Error,
            Self::SilentMisroute | Self::Tolerated | Self::Risk => Severity::Warning,
        }
    }
}

/// A problem that a check found. Its texts quote the cluster: show them only as [printable](crate::text::printable).
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub effect: Impact,
    /// `None` for a finding about the whole cluster.
    pub group: Option<GroupId>,
    /// The member that is at fault, or through which the fault acts.
    pub culprit: Option<ObjectKey>,
    /// The other dissenters of a merged conflict, which have no finding of their own.
    pub other_culprits: Vec<ObjectKey>,
    /// Other members involved, such as the other side of a conflict.
    pub related: Vec<ObjectKey>,
    /// The field to change, on the culprit or on an object that it uses, such as a Service.
    pub origin: Option<Origin>,
    pub message: String,
    pub fix: String,
    pub action: Option<SuggestedAction>,
    /// For a conflict, each value and who holds it.
    pub sides: Arc<[ConflictSide]>,
    /// The controller's Event that reports the same problem.
    pub event: Option<Arc<Event>>,
    /// Whether that Event is all that is known, so that only the controller's next attempt can show a fix.
    pub is_only_reported: bool,
    pub hop: Option<HopFault>,
    /// The last write to the field, where the cluster records one.
    pub changed: Option<FieldWrite>,
    pub deployed_by: Option<Box<DeployedBy>>,
    /// The fix, where it is mechanical.
    pub patch: Option<Arc<IngressPatch>>,
}

/// Where a fault lies on a request's path, and what it does to the request.
#[derive(Clone, Debug, PartialEq)]
pub struct HopFault {
    pub kind: HopKind,
    /// The backend that is affected. `None` if all of the group's are.
    pub service: Option<ObjectKey>,
    /// The status that the ALB gives meanwhile, if that is known.
    pub answers: Option<u16>,
    /// Whether the Service may be empty on purpose, as when it is scaled to zero.
    pub may_be_intended: bool,
}

/// An operator's action that helps with a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct SuggestedAction {
    pub shortcut: ActionKind,
    /// The certificate's ARN for a move, and otherwise the Ingress's `namespace/name`.
    pub target: String,
}

impl SuggestedAction {
    /// What the action is for, its key in the console, and its command.
    pub fn parts(&self) -> (&'static str, char, String) {
        let (purpose, key, command) = match self.shortcut {
            ActionKind::Retry => ("Or retry", 'r', "--act retry"),
            ActionKind::Move => ("To move it", 'm', "move-cert"),
            ActionKind::Isolate => {
                ("To free its siblings meanwhile, which takes its own site down", 'i', "--act isolate")
            }
            ActionKind::Release => ("Or release it", 'x', "--act release"),
        };
        (purpose, key, format!("albscope {command} {}", shell_word(&self.target)))
    }
}

impl fmt::Display for SuggestedAction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (purpose, key, command) = self.parts();
        write!(f, "{purpose}: {key} in the console, or `{command}`.")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Retry,
    Move,
    Isolate,
    Release,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConflictSide {
    pub value: String,
    pub holders: Vec<ObjectKey>,
}

impl Finding {
    /// Checks pass [`Impact::BlocksGroup`] for anything that fails a reconcile. The group, and the narrower effect in a
    /// group of one, are filled in afterwards.
    pub fn new(code: Code, effect: Impact, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: effect.usual_severity(),
            effect,
            group: None,
            culprit: None,
            other_culprits: Vec::new(),
            related: Vec::new(),
            origin: None,
            message: message.into(),
            fix: code.remedy.to_owned(),
            action: None,
            sides: Arc::default(),
            event: None,
            is_only_reported: false,
            hop: None,
            changed: None,
            deployed_by: None,
            patch: None,
        }
    }

    pub fn blocking(code: Code, message: impl Into<String>) -> Self {
        Self::new(code, Impact::BlocksGroup, message)
    }

    /// Whether the finding makes the controller fail a deploy or a deletion.
    pub fn stops_owner(&self) -> bool {
        self.effect <= Impact::BlocksDeletion && self.severity == Severity::Error
    }

    /// Whether the finding blocks members other than its culprit. With no culprit, every member counts as another.
    pub fn blocks_others(&self) -> bool {
        self.effect == Impact::BlocksGroup || (self.effect.blocks() && self.culprit.is_none())
    }

    /// The message, prefixed with the culprit's name.
    pub fn headline(&self) -> String {
        self.culprit.as_ref().map_or_else(|| self.message.clone(), |culprit| format!("{culprit}: {}", self.message))
    }

    /// The fix, then the suggested action on a line of its own, for output that has one field for both.
    pub fn fix_and_action(&self) -> String {
        self.action.as_ref().map_or_else(|| self.fix.clone(), |action| format!("{}\n{action}", self.fix))
    }

    pub fn shortcut(&self) -> Option<ActionKind> {
        self.action.as_ref().map(|action| action.shortcut)
    }

    /// The object that is at fault: the Ingress, whichever object has its field, and otherwise the object with the field.
    pub fn subject(&self) -> Option<ObjectRef> {
        let of_origin = self.origin.as_ref().filter(|_| self.ingress().is_none()).map(|origin| origin.object.clone());
        of_origin.or_else(|| self.culprit.as_ref().map(ObjectKey::member_object))
    }

    /// The culprit, if that is an Ingress.
    pub fn ingress(&self) -> Option<&ObjectKey> {
        self.culprit.as_ref().filter(|key| key.member_kind() == crate::model::Kind::Ingress)
    }

    pub fn culprits(&self) -> impl Iterator<Item = &ObjectKey> {
        self.culprit.iter().chain(&self.other_culprits)
    }

    pub fn blames(&self, member: &ObjectKey) -> bool {
        self.culprits().any(|culprit| culprit == member)
    }

    /// Blames a field of `member` itself.
    pub fn blame(self, member: &ObjectKey, field: Field) -> Self {
        self.blame_origin(member, &Origin::member(member, field))
    }

    pub fn blame_origin(self, member: &ObjectKey, origin: &Origin) -> Self {
        Self { culprit: Some(member.clone()), origin: Some(origin.clone()), ..self }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// Offers changes to the culprit as the fix, unless it is no Ingress or a value holds a client secret.
    pub fn patching(self, changes: impl IntoIterator<Item = FieldChange>) -> Self {
        let changes = Vec::from_iter(changes);
        let is_usable = !changes.is_empty() && changes.iter().all(|change| change.redacted() == *change);
        let ingress = self.ingress().filter(|_| is_usable).cloned();
        Self { patch: ingress.map(|ingress| Arc::new(IngressPatch { ingress, changes })), ..self }
    }

    /// Who last wrote the field and when, and what deploys its object. `None` if neither is known.
    pub fn authorship(&self, now: Timestamp) -> Option<String> {
        let write = self.changed.as_ref().map(|FieldWrite { by, at }| {
            format!("by {by}, {} ago ({})", span(now.duration_since(*at)), at.strftime("%F %T UTC"))
        });
        write.into_iter().chain(self.deployed_by.iter().map(|by| format!("in {by}"))).reduce(|a, b| format!("{a}, {b}"))
    }

    pub fn at_hop(self, kind: HopKind, service: Option<&ObjectKey>) -> Self {
        Self { hop: Some(HopFault { kind, service: service.cloned(), answers: None, may_be_intended: false }), ..self }
    }

    /// Sets the status that the ALB gives while the fault [at its hop](Self::at_hop) stands.
    pub fn answering(self, answers: Option<u16>) -> Self {
        Self { hop: self.hop.map(|hop| HopFault { answers, ..hop }), ..self }
    }

    /// Whether requests fail at the finding's hop, as opposed to being at risk.
    pub fn breaks_hop(&self) -> bool {
        self.hop.as_ref().is_some_and(|hop| hop.answers.is_some() || self.severity == Severity::Error)
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn related(self, related: impl IntoIterator<Item = ObjectKey>) -> Self {
        Self { related: related.into_iter().collect(), ..self }
    }
}
