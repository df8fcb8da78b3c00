//! The observed cluster and AWS state, and each ingress group's desired configuration. Nothing here does I/O.

mod alb_move;
mod arn;
mod auth;
pub mod aws;
mod condition;
mod controller;
mod coverage;
mod deny_rules;
mod deploy_tool;
mod endpoints;
mod field_change;
mod gate;
pub mod gateway;
mod group;
mod group_model;
mod group_move;
mod key;
mod kiac_settings;
mod manifest;
mod membership;
pub mod objects;
mod optimiser;
mod origin;
mod patch;
pub mod pattern;
mod progress;
mod quotas;
mod reader;
mod routing;
mod rule;
mod rule_index;
mod selection;
pub mod settings;
mod size;
mod snapshot_file;
pub mod steps;
mod timeline;
mod world;

pub use self::alb_move::{
    APPROVE_SCHEME, AlbIndex, AlbMove, DEFAULT_DRAIN, IGNORE, MOVE, MovePhase, RETRY_AT, SKIP_AWAIT,
};
pub use self::arn::{AlbAddress, Arn, arn_id};
pub use self::auth::{Auth, AuthMethod, AuthSession, Cognito, Oidc, OidcClient};
pub use self::condition::{Condition, Conditions, Patterns, QueryPair, Transform, TransformedPart};
pub use self::controller::{
    ControllerOutage, Controllers, ENGINE_LEASE, ENGINE_LEASE_NAMESPACE, EngineLiveness, EngineSettingName,
    IngressWebhook, KIAC_NAME, KiacClassFilter, KiacInstallation, LBC_NAME, LbcChange, LbcFlags, LbcInstallation,
    LbcVersion, PARAMS_FIELDS, PROGRESS_ANNOTATION, ProgressByGroup, RecordedSettings, WebhookFailure,
    WebhookRegistration, engine_lease, engine_leases, is_controller,
};
pub use self::coverage::{Coverage, CoverageGap, Lookup};
pub use self::deploy_tool::{DeployTool, DeployedBy};
pub use self::endpoints::EndpointCounts;
pub use self::field_change::FieldChange;
pub use self::gate::{Gate, GateKind, GateStatus};
pub use self::group::{ClassFault, GatewayMember, Group, GroupId, GroupKind, Member, MemberSource, MemberState, Owner};
pub use self::group_model::{GroupModel, MemberConfig};
pub use self::group_move::{COPY_OF, GROUP_MOVE, GroupMove, ISOLATED, ISOLATION_CLASS, IsolationRecord, MOVE_SCOPE};
pub use self::key::{ObjectKey, ObjectRef};
pub use self::kiac_settings::{KIAC_CERTIFICATE, KIAC_SHARED, KiacSettings, is_dedicated};
pub use self::manifest::{ManifestFacts, placeholder};
pub use self::membership::{
    CLASS_ANNOTATION, GROUP_NAME, GROUP_ORDER, GroupResolver, Membership, is_alb_like, is_group_name,
};
pub use self::objects::{Kind, Object};
pub use self::optimiser::{OmittedRoute, redirects_to_itself};
pub use self::origin::{ALB_PREFIX, Definition, Field, FieldSegment, Origin, Sourced};
pub use self::patch::{IngressPatch, PatchError};
pub use self::progress::{
    GroupProgress, HELD_BACK, HoldReason, JournalEntry, MemberProgress, NextAttempt, RECONCILE_FAILED, RECONCILED,
    ReconcileError,
};
pub use self::quotas::Quotas;
pub use self::reader::{ReadSet, Reader, SeenFailures};
pub use self::routing::{MemberRoutes, RouteFault, TargetGroupConfig};
pub use self::rule::{
    Action, DefaultAction, FixedResponse, Forward, ForwardTarget, Listener, Protocol, Redirect, Route, WeightedTarget,
};
pub use self::rule_index::RuleIndex;
#[cfg(test)]
pub use self::rule_index::random_routes;
pub use self::selection::{LabelQuery, WorkloadRef, selector_text};
pub use self::size::{ExceededLimit, MAX_MANAGED_RULES, SizeMeasure};
pub use self::snapshot_file::{SavedList, SavedObject, SnapshotFile};
pub use self::timeline::{TimelineEntry, TimelineKind, Timelines};
pub use self::world::{Observation, World, WorldKey};
