//! ACM certificates.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// With less validity left than this, a discovered certificate is replaced by one that expires later.
const RENEWAL: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub arn: String,
    /// The subject alternative names, with the main domain first.
    pub domains: Vec<String>,
    pub status: CertificateStatus,
    pub not_after: Option<Timestamp>,
    /// The key algorithm, such as `RSA_2048` or `EC_prime256v1`.
    pub key_type: String,
    /// Whether the certificate was issued through ACME. The client then keeps the private key, so no ALB can use it.
    pub is_acme: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum CertificateStatus {
    Issued,
    PendingValidation,
    Expired,
    #[strum(default)]
    Other(String),
}

impl Certificate {
    /// Whether the certificate can be attached to a listener.
    pub fn is_usable(&self) -> bool {
        self.status == CertificateStatus::Issued && !self.is_acme
    }

    pub fn covers(&self, host: &str) -> bool {
        self.domains.iter().any(|domain| domain_covers(domain, host))
    }

    /// The length of the longest domain that covers `host`, which is how KIAC ranks certificates.
    pub fn longest_match(&self, host: &str) -> Option<usize> {
        self.domains.iter().filter(|domain| domain_covers(domain, host)).map(String::len).max()
    }
}

/// Picks the certificate that albscope's engine uses for a host. It picks only one, since the quota is tight.
///
/// `attached` says whether an ARN is on the member's own ALB, and on how many of the group's. An attached certificate
/// is preferred until its last week: swaps are slow, and one that is on both ALBs of a move uses no more quota.
pub fn discover_certificate<'a>(
    host: &str,
    listed: impl IntoIterator<Item = &'a Certificate>,
    attached: impl Fn(&String) -> (bool, usize),
    has_passed: impl Fn(Timestamp) -> bool,
) -> Option<&'a Certificate> {
    let issued = listed.into_iter().filter(|certificate| certificate.is_usable() && certificate.covers(host));
    issued.max_by_key(|&Certificate { arn, not_after, .. }| {
        let lasts = not_after.is_none_or(|end| end.checked_sub(RENEWAL).is_ok_and(|renewal| !has_passed(renewal)));
        let (is_on_own_alb, albs) = attached(arn);
        (lasts.then_some((is_on_own_alb, albs)), *not_after, is_on_own_alb, arn)
    })
}

/// A certificate's wildcard matches exactly one label, unlike a listener rule's.
fn domain_covers(domain: &str, host: &str) -> bool {
    match (domain.strip_prefix("*."), host.split_once('.')) {
        (Some(parent), Some((_, own_parent))) => parent.eq_ignore_ascii_case(own_parent),
        _ => domain.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label() {
        let covered = ["a.example.com", "*.example.com", "a.b.example.com", "example.com"];
        assert_eq!(covered.map(|host| domain_covers("*.example.com", host)), [true, true, false, false]);
    }
}
