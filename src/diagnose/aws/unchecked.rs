//! The AWS data that could not be read, each with its remedy.

use itertools::Itertools;
use strum::VariantArray;

use super::{AccountTrust, ClusterIdentity};
use crate::diagnose::{AwsReport, UncheckedItem};
use crate::model::aws::{AwsError, AwsErrorKind, AwsReadCategory, AwsScope, AwsStore};
use crate::model::{CoverageGap, Lookup};
use crate::text::{clip, shell_word};

const ALL_OF_IT: &str = "Whether certificates, subnets and security groups exist, and what the ALBs serve now";

pub fn unchecked(aws: &AwsStore, identity: &ClusterIdentity, report: &AwsReport) -> Vec<UncheckedItem> {
    let entry = |why, detail| UncheckedItem { what: "aws", why, detail };
    let Some(scope) = aws.scope() else { return vec![entry(CoverageGap::NotRead, format!("{ALL_OF_IT}."))] };
    if let AccountTrust::Suspect(reason) = &identity.trust {
        let profile = scope.profile.as_ref().map(|name| format!(" (now {})", shell_word(name))).unwrap_or_default();
        let detail = format!("{reason}, so nothing is called gone. Check --profile{profile} and --region.");
        return vec![entry(CoverageGap::WrongAccount, detail)];
    }
    // Without credentials every call fails the same way, so report it once.
    if let Some(error) = aws.failures().values().find(|error| error.fails_all_calls()) {
        return vec![entry(error.gap(), format!("{ALL_OF_IT}. {}", remedy(error, scope)))];
    }
    let failed = aws.failures().iter();
    let failed =
        failed.map(|(part, error)| entry(error.gap(), format!("{}. {}", unknowns(*part), remedy(error, scope))));
    let awaited = AwsReadCategory::VARIANTS.iter().filter(|part| !aws.failures().contains_key(part));
    let awaited = awaited.filter(|part| is_awaited(**part, aws, report)).map(|part| noun(*part)).join(", ");
    let loading = (!awaited.is_empty()).then(|| entry(CoverageGap::Loading, format!("Not read yet: {awaited}.")));
    failed.chain(loading).collect()
}

fn is_awaited(part: AwsReadCategory, aws: &AwsStore, report: &AwsReport) -> bool {
    let mut usages = report.load_balancers.iter().map(|alb| alb.usage.as_ref());
    match part {
        AwsReadCategory::LoadBalancers => !aws.balancers().is_read(),
        AwsReadCategory::Contents => usages.any(|usage| usage.is_none()),
        AwsReadCategory::Health => usages.flatten().flat_map(|usage| &usage.backends).any(|it| it.targets.is_none()),
        AwsReadCategory::Quotas => aws.quotas().is_none(),
        AwsReadCategory::Certificates => {
            !aws.certificates().is_read()
                || report.certificates.iter().any(|it| it.certificate == Lookup::Unknown(CoverageGap::Loading))
        }
        AwsReadCategory::Stacks => !aws.stacks().is_read(),
        AwsReadCategory::StackEvents => report.stacks.iter().any(|it| it.outlook.is_some() && it.events.is_none()),
        AwsReadCategory::Network => false,
    }
}

fn noun(part: AwsReadCategory) -> &'static str {
    match part {
        AwsReadCategory::LoadBalancers => "load balancers",
        AwsReadCategory::Contents => "listeners and rules",
        AwsReadCategory::Health => "target health",
        AwsReadCategory::Quotas => "quotas",
        AwsReadCategory::Certificates => "certificates",
        AwsReadCategory::Stacks => "stacks",
        AwsReadCategory::StackEvents => "stack events",
        AwsReadCategory::Network => "subnets and security groups",
    }
}

fn unknowns(part: AwsReadCategory) -> &'static str {
    match part {
        AwsReadCategory::LoadBalancers => "Which ALBs exist, and so what they serve",
        AwsReadCategory::Contents => "Which certificates and rules the ALBs hold",
        AwsReadCategory::Health => "Whether targets are healthy",
        AwsReadCategory::Quotas => "The account's quotas, for which the defaults are assumed",
        AwsReadCategory::Certificates => "Whether certificates exist, what they cover and when they expire",
        AwsReadCategory::Stacks => "The state of CloudFormation stacks",
        AwsReadCategory::StackEvents => "Why stacks failed",
        AwsReadCategory::Network => "Whether named subnets and security groups exist, and what those admit",
    }
}

fn remedy(error: &AwsError, scope: &AwsScope) -> String {
    let profile = scope.profile.as_ref().map(|name| format!(" --profile {}", shell_word(name))).unwrap_or_default();
    let (action, message) = (&*error.action, clip(error.message.trim_end_matches('.'), 300));
    match &error.kind {
        AwsErrorKind::NoRegion => "No region is set, and none was detected: pass --region, or --no-aws.".into(),
        AwsErrorKind::NoCredentials => {
            // The cause may be a mistyped profile, which logging in would not fix.
            let why = message.split_once(": ").map(|(_, why)| format!(" ({why})")).unwrap_or_default();
            format!(
                "No credentials were found{why}: run `aws sso login{profile}` or `aws configure{profile}`, or pass --profile or --no-aws."
            )
        }
        AwsErrorKind::Expired => {
            format!("The login has expired or is not valid: run `aws sso login{profile}`, or renew the access keys.")
        }
        AwsErrorKind::Denied => format!("Allow {action}; `albscope iam-policy` prints the whole policy."),
        AwsErrorKind::Throttled => format!("AWS throttles {action}, so it is asked less often."),
        AwsErrorKind::Unreachable => format!("{action} got no answer: {message}. Check the network and the endpoint."),
        AwsErrorKind::NotFound => format!("{action} failed: {message}."),
        AwsErrorKind::Refused(code) => format!("{action} failed with {code}: {message}."),
    }
}
