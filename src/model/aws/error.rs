//! A call to AWS that failed.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{action}: {message}")]
pub struct AwsError {
    /// The IAM action, such as `acm:ListCertificates`.
    pub action: &'static str,
    pub kind: AwsErrorKind,
    /// AWS's own words, without the request id.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AwsErrorKind {
    NoRegion,
    NoCredentials,
    /// The login has run out, or AWS does not know the key.
    Expired,
    Denied,
    Throttled,
    /// No answer, or a server's error.
    Unreachable,
    /// What the call names does not exist, or is not visible yet.
    NotFound,
    /// Any other refusal, with AWS's code.
    Refused(String),
}
