//! The errors that the simulated AWS returns.

use crate::model::aws::{AwsError, AwsErrorKind};

#[derive(Debug)]
pub struct SimError {
    pub code: &'static str,
    pub message: String,
}

pub type SimResult<T = ()> = Result<T, SimError>;

impl SimError {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn missing(code: &'static str, name: &str) -> Self {
        Self::new(code, format!("'{name}' not found"))
    }

    pub fn is_over_quota(&self) -> bool {
        self.code.starts_with("TooMany")
    }

    /// The error as the SDK adapter would report it.
    pub fn into_aws_error(self, action: &'static str) -> AwsError {
        let kind = match self.code {
            "Throttling" => AwsErrorKind::Throttled,
            "AccessDeniedException" => AwsErrorKind::Denied,
            "RequestTimeout" => AwsErrorKind::Unreachable,
            code if code.contains("NotFound") || self.message.ends_with("does not exist") => AwsErrorKind::NotFound,
            code => AwsErrorKind::Refused(code.into()),
        };
        AwsError { action: action.into(), kind, message: self.message }
    }

    /// The error as the reason of a stack event.
    pub fn event_reason(&self) -> String {
        format!("{} (Status Code: 400; Error Code: {})", self.message, self.code)
    }
}

pub fn require<M: Into<String>>(is_fine: bool, code: &'static str, message: impl FnOnce() -> M) -> SimResult {
    if is_fine { Ok(()) } else { Err(SimError::new(code, message())) }
}
