//! A simulated cluster, for the demo and for tests. Nothing here does I/O or reads a clock.

pub mod demo;
mod lbc;
mod recorder;
mod store;

pub use self::demo::Demo;
#[cfg(test)]
pub use self::{
    recorder::{Recorder, expire},
    store::Store,
};
