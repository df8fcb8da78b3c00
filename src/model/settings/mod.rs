//! Annotations and IngressClassParams ("Params"), parsed into typed values the way LBC parses them.

mod action;
mod alb_settings;
mod annotations;
mod auth;
mod claims;
mod conditions;
mod frontend;
mod json;
mod listeners;
mod load_balancer;
pub mod support;
pub mod syntax;
mod table;
mod target;

pub(super) use self::action::read_action;
pub use self::alb_settings::{AlbSettings, SettingKey};
pub(super) use self::annotations::ParseState;
pub use self::annotations::{Annotations, InvalidValue, ValueError, ValueFix};
pub(super) use self::auth::{read_auth, requested_auth};
pub use self::claims::{ClaimCollector, SettingClaim};
pub use self::conditions::read_conditions;
pub(super) use self::conditions::read_transforms;
pub use self::listeners::{CertificateSource, ListenerSettings, MutualTls, SslRedirect};
pub use self::load_balancer::{IpAddressType, LoadBalancerSettings, Scheme, SourcedMap, SubnetSetting, pairs};
pub(super) use self::load_balancer::{keyed, reserved_tags};
pub use self::table::{ANNOTATIONS, AnnotationScope, EngineSupport, KnownAnnotation};
pub use self::target::{HealthCheck, ProtocolVersion, TargetSettings, TargetType};
