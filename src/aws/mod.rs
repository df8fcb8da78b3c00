//! AWS as a source.

mod port;

pub use self::port::*;
