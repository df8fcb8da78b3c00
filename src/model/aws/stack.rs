//! CloudFormation stacks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::objects::StringMap;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stack {
    /// The stack's ARN, which unlike its name is never reused.
    pub id: String,
    pub name: String,
    pub status: StackStatus,
    pub reason: Option<String>,
    /// The start time of the stack's latest operation.
    pub changed: Timestamp,
    pub tags: StringMap,
    pub outputs: StringMap,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StackStatus {
    CreateInProgress,
    CreateComplete,
    CreateFailed,
    RollbackInProgress,
    RollbackComplete,
    RollbackFailed,
    UpdateInProgress,
    UpdateCompleteCleanupInProgress,
    UpdateComplete,
    UpdateFailed,
    UpdateRollbackInProgress,
    UpdateRollbackCompleteCleanupInProgress,
    UpdateRollbackComplete,
    UpdateRollbackFailed,
    DeleteInProgress,
    DeleteComplete,
    DeleteFailed,
    ReviewInProgress,
    ImportInProgress,
    ImportComplete,
    ImportRollbackInProgress,
    ImportRollbackComplete,
    ImportRollbackFailed,
    #[strum(default)]
    Other(String),
}

impl StackStatus {
    /// Whether an operation is running, so that the status changes by itself.
    pub fn is_busy(&self) -> bool {
        *self != Self::ReviewInProgress && self.to_string().ends_with("_IN_PROGRESS")
    }

    /// Whether the status is a failure. It is matched by name, to include statuses that AWS adds later.
    pub fn has_failed(&self) -> bool {
        self.to_string().ends_with("_FAILED")
    }

    pub fn is_rollback(&self) -> bool {
        self.to_string().contains("ROLLBACK")
    }

    /// Whether the stack's latest operation succeeded.
    pub fn has_succeeded(&self) -> bool {
        matches!(self, Self::CreateComplete | Self::UpdateComplete | Self::ImportComplete)
    }
}

/// A CloudFormation stack event. Resource properties are not read: they can hold secrets.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StackEvent {
    pub at: Timestamp,
    pub logical_id: String,
    pub resource_type: String,
    /// The resource's status, which uses the same values as a stack's.
    pub status: StackStatus,
    pub reason: Option<String>,
}

impl StackEvent {
    fn is_about_stack(&self) -> bool {
        self.resource_type == "AWS::CloudFormation::Stack"
    }

    /// Whether this event starts a stack operation.
    pub fn opens_operation(&self) -> bool {
        use StackStatus::{CreateInProgress, DeleteInProgress, ImportInProgress, UpdateInProgress};
        self.is_about_stack()
            && matches!(self.status, CreateInProgress | UpdateInProgress | DeleteInProgress | ImportInProgress)
    }

    /// Whether a resource itself failed, as opposed to being cancelled because another did.
    pub fn is_own_failure(&self) -> bool {
        use StackStatus::{CreateFailed, DeleteFailed, UpdateFailed};
        let reason = self.reason.as_deref().unwrap_or_default();
        let echoes = ["creation cancelled", "update cancelled", "The following resource(s) failed"];
        !self.is_about_stack()
            && matches!(self.status, CreateFailed | UpdateFailed | DeleteFailed)
            && !echoes.iter().any(|echo| reason.contains(echo))
    }
}

/// Returns the earliest resource failure among one operation's events, which are newest first.
pub fn root_cause(events: &[StackEvent]) -> Option<&StackEvent> {
    events.iter().rfind(|event| event.is_own_failure())
}

/// Returns the first failure after a rollback began, which has to be fixed before the rollback can continue.
pub fn rollback_obstacle(events: &[StackEvent]) -> Option<&StackEvent> {
    use StackStatus::{ImportRollbackInProgress, RollbackInProgress, UpdateRollbackInProgress};
    let began = events.iter().position(|event| {
        event.is_about_stack()
            && matches!(event.status, RollbackInProgress | UpdateRollbackInProgress | ImportRollbackInProgress)
    })?;
    root_cause(&events[..began])
}
