//! The error of a failed AWS call.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::CoverageGap;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{action}: {message}")]
pub struct AwsError {
    /// The IAM action, such as `acm:ListCertificates`.
    pub action: Cow<'static, str>,
    pub kind: AwsErrorKind,
    /// AWS's error message, without the request id.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AwsErrorKind {
    NoRegion,
    NoCredentials,
    /// The credentials have expired, or AWS does not know the access key.
    Expired,
    Denied,
    Throttled,
    /// No response, or a server error.
    Unreachable,
    /// The resource does not exist, or is not visible yet.
    NotFound,
    /// Any other error, with AWS's error code.
    Refused(String),
}

impl AwsError {
    pub fn gap(&self) -> CoverageGap {
        match self.kind {
            AwsErrorKind::NoRegion => CoverageGap::NoRegion,
            AwsErrorKind::NoCredentials => CoverageGap::NoCredentials,
            AwsErrorKind::Expired => CoverageGap::Expired,
            AwsErrorKind::Denied => CoverageGap::Forbidden,
            AwsErrorKind::Throttled => CoverageGap::Throttled,
            AwsErrorKind::Unreachable | AwsErrorKind::NotFound | AwsErrorKind::Refused(_) => {
                CoverageGap::Failed(self.to_string())
            }
        }
    }

    /// Whether any other call would fail in the same way.
    pub fn fails_all_calls(&self) -> bool {
        matches!(self.kind, AwsErrorKind::NoRegion | AwsErrorKind::NoCredentials | AwsErrorKind::Expired)
    }
}
