//! Classifies the SDK's errors by what the operator can do about them.

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use itertools::Itertools;

use super::access::OperationRefused;
use super::operation::{CallPurpose, Operation};
use crate::model::OidcClient;
use crate::model::aws::{AwsError, AwsErrorKind};
use crate::text::{clip, printable};

/// An [`AwsError`] without its IAM action, which [`Self::of`] adds.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct CallError {
    pub kind: AwsErrorKind,
    message: String,
}

impl CallError {
    pub fn new(kind: AwsErrorKind, message: &str) -> Self {
        Self { kind, message: printable(&clip(message.trim(), 600)).into_owned() }
    }

    pub fn refused(code: &str, message: &str) -> Self {
        Self::new(AwsErrorKind::Refused(printable(&clip(code, 80)).into_owned()), message)
    }

    /// The error for a request that is not sent because AWS would reject it, with the code that AWS would give.
    pub fn invalid(message: &str) -> Self {
        Self::refused("ValidationError", message)
    }

    pub fn timed_out(who: &str, waited: Duration) -> Self {
        Self::new(AwsErrorKind::Unreachable, &format!("no answer from {who} in {waited:?}"))
    }

    pub fn lacking(what: &str) -> Self {
        Self::new(AwsErrorKind::Unreachable, &format!("the answer came without {what}"))
    }

    /// Classifies a failed call. Never quotes the response's body, which can hold an OIDC client secret.
    pub fn from_call<E: ProvideErrorMetadata + Error + 'static>(
        error: &SdkError<E, HttpResponse>,
        client: Option<&OidcClient>,
    ) -> Self {
        if let Some(failure) = cause::<Self>(error) {
            return failure.clone();
        }
        if let Some(refusal) = cause::<OperationRefused>(error) {
            return Self::refused("ObserveMode", &refusal.to_string());
        }
        let Some(response) = error.raw_response() else {
            return match cause::<ConnectorError>(error).is_some_and(|error| error.is_user()) {
                true => Self::refused("InvalidRequest", &explanation(error)),
                false => Self::new(AwsErrorKind::Unreachable, &format!("cannot reach AWS: {}", explanation(error))),
            };
        };
        let status = response.status().as_u16();
        let Some(code) = error.code() else {
            let kind = if status == 429 { AwsErrorKind::Throttled } else { AwsErrorKind::Unreachable };
            return Self::new(kind, &format!("the endpoint's answer (HTTP {status}) is not one of AWS's"));
        };
        let message = error.message().filter(|message| !message.is_empty()).unwrap_or(code);
        let shown = redacted(message, client);
        classify(code, message, status).map_or_else(|| Self::refused(code, &shown), |kind| Self::new(kind, &shown))
    }

    pub fn from_credentials(error: &CredentialsError) -> Self {
        if let CredentialsError::CredentialsNotLoaded(_) = error {
            return Self::new(AwsErrorKind::NoCredentials, "no credentials were found");
        }
        // The credential providers' error types are private, so only their messages can be matched.
        let text = causes(error).join(": ").to_lowercase();
        let expired = [
            "expired",
            "sso token",
            "sso/cache",
            "login token",
            "unauthorizedexception",
            "invalidgrant",
            "invalidclienttoken",
        ];
        let kind = if expired.iter().any(|words| text.contains(words)) {
            AwsErrorKind::Expired
        } else if cause::<ConnectorError>(error).is_some() || matches!(error, CredentialsError::ProviderTimedOut(_)) {
            AwsErrorKind::Unreachable
        } else {
            AwsErrorKind::NoCredentials
        };
        Self::new(kind, &format!("cannot get credentials: {}", explanation(error)))
    }

    /// Whether to retry the call. A write without a response may have been applied, so the engine has to read first.
    pub fn is_retryable(&self, operation: Operation) -> bool {
        match self.kind {
            AwsErrorKind::Throttled => true,
            AwsErrorKind::Unreachable => operation.purpose() != CallPurpose::Act,
            _ => false,
        }
    }

    pub fn of(self, operation: Operation) -> AwsError {
        let implied = operation.implied_action().filter(|action| self.message.contains(action));
        AwsError { action: implied.unwrap_or(operation.action()).into(), kind: self.kind, message: self.message }
    }
}

/// Hides the OIDC client's values, which AWS quotes in errors. Must run before the message is clipped or escaped.
fn redacted(message: &str, client: Option<&OidcClient>) -> String {
    let values = client.into_iter().flat_map(|client| [&client.id, &client.secret]).filter(|it| !it.is_empty());
    // The longer value goes first, as it may contain the shorter.
    values.sorted_by_key(|it| it.len()).rev().fold(message.to_owned(), |text, value| text.replace(value, "[redacted]"))
}

fn classify(code: &str, message: &str, status: u16) -> Option<AwsErrorKind> {
    Some(match code.trim_end_matches("Exception") {
        // The throttling codes. TooManyCertificates and similar codes are left out: they report quotas.
        "Throttling" | "Throttled" | "RequestThrottled" | "RequestLimitExceeded" | "TooManyRequests" => {
            AwsErrorKind::Throttled
        }
        "ExpiredToken" | "InvalidClientTokenId" | "UnrecognizedClient" | "InvalidAccessKeyId" => AwsErrorKind::Expired,
        // EC2's codes for expired credentials.
        "AuthFailure" | "RequestExpired" => AwsErrorKind::Expired,
        "AccessDenied" | "UnauthorizedOperation" | "NotAuthorized" => AwsErrorKind::Denied,
        "MissingAuthenticationToken" => AwsErrorKind::NoCredentials,
        // CloudFormation has no code for a missing stack.
        "ValidationError" if message.contains("does not exist") => AwsErrorKind::NotFound,
        code if code.ends_with("NotFound") => AwsErrorKind::NotFound,
        _ if status == 429 => AwsErrorKind::Throttled,
        _ if status >= 500 => AwsErrorKind::Unreachable,
        _ => return None,
    })
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}

fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    causes(error).find_map(|error| error.downcast_ref())
}

/// The innermost causes: the outer ones only say "dispatch failure" and the like.
fn explanation(error: &(dyn Error + 'static)) -> String {
    // The last cause of a service's error is its metadata, printed with the request id.
    let mut messages = causes(error).map(ToString::to_string).filter(|text| !text.starts_with("Error {")).collect_vec();
    if messages.len() > 1 {
        messages.remove(0);
    }
    messages.dedup();
    messages.iter().tail(2).join(": ")
}
