//! The observed world, and what each group of Ingresses asks for. Nothing here does I/O.

mod auth;
mod condition;
mod controller;
mod coverage;
mod group;
mod key;
pub mod objects;
mod origin;
pub mod pattern;
mod reader;
mod rule;
mod world;

pub use self::auth::*;
pub use self::condition::*;
pub use self::controller::*;
pub use self::coverage::*;
pub use self::group::*;
pub use self::key::*;
pub use self::objects::{Kind, Object};
pub use self::origin::*;
pub use self::reader::*;
pub use self::rule::*;
pub use self::world::*;
