//! A simulated cluster and AWS account, for the demo and for tests. Nothing here does I/O or reads a clock.

pub(crate) mod aws;
pub mod demo;
mod kiac;
mod lbc;
mod recorder;
mod store;

pub use self::demo::Demo;
#[cfg(test)]
pub use self::{
    recorder::{Recorder, expire},
    store::Store,
};
