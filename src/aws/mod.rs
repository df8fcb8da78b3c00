//! AWS as a source.

mod port;
mod sdk;

pub use self::port::*;
pub use self::sdk::{Sdk, SdkOptions, iam_actions};
