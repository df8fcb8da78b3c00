//! AWS as a source.

mod port;
mod sdk;
mod survey;

pub use self::port::*;
pub use self::sdk::{Purpose, Sdk, SdkOptions, iam_actions};
pub use self::survey::{Attention, Pace, Survey};
