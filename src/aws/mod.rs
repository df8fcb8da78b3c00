//! Access to AWS: the SDK client, the poller that feeds the diagnosis, and the IAM policies.

mod policy;
mod poller;
mod sdk;

pub use self::policy::IamPolicy;
pub use self::poller::{PollMode, PollScope, Poller};
pub use self::sdk::{CallBudgets, Sdk, SdkOptions};
