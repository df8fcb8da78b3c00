//! The observed world, and what each group of Ingresses asks for. Nothing here does I/O.

mod arn;
mod auth;
mod blueprint;
mod condition;
mod controller;
mod coverage;
mod group;
mod key;
mod membership;
pub mod objects;
mod optimiser;
mod origin;
pub mod pattern;
mod quotas;
mod reader;
mod routing;
mod rule;
pub mod settings;
mod world;

pub use self::arn::*;
pub use self::auth::*;
pub use self::blueprint::*;
pub use self::condition::*;
pub use self::controller::*;
pub use self::coverage::*;
pub use self::group::*;
pub use self::key::*;
pub use self::membership::*;
pub use self::objects::{Kind, Object};
pub use self::optimiser::Omitted;
pub use self::origin::*;
pub use self::quotas::*;
pub use self::reader::*;
pub use self::routing::*;
pub use self::rule::*;
pub use self::world::*;
