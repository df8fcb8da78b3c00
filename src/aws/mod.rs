//! AWS as a source.

mod policy;
mod port;
mod sdk;
mod survey;

pub use self::policy::Policy;
pub use self::port::{Answer, AwsBuilder, AwsReader};
pub use self::sdk::{Sdk, SdkOptions};
pub use self::survey::{Pace, Survey};
