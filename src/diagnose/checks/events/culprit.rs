//! Tracing an error back to a member. Every member gets the same Event, so only its text can tell.

use std::collections::HashSet;

use itertools::Itertools;

use crate::diagnose::CheckContext;
use crate::diagnose::history::{LbcEvent, MemberEvents};
use crate::model::{ALB_PREFIX, Field, Kind, Member, ObjectKey, Origin};

/// A member that may have caused LBC's error, and the suspected field.
#[derive(Clone)]
pub struct Suspect<'a> {
    pub member: &'a Member,
    pub origin: Origin,
}

pub enum Blame {
    Certain(ObjectKey, Option<Origin>),
    /// The only suspect that was edited since the last successful reconcile.
    Likely(ObjectKey, Origin),
    /// The culprit, if any, is one of these members.
    Among(Vec<ObjectKey>),
}

pub struct CulpritSearch<'a> {
    cx: &'a CheckContext<'a>,
    report: &'a LbcEvent<'a>,
    /// The members whose values the error quotes.
    pub quoted: Vec<Suspect<'a>>,
    /// The members that have an annotation which can cause the error.
    pub holders: Vec<Suspect<'a>>,
}

impl<'a> CulpritSearch<'a> {
    pub fn new(cx: &'a CheckContext<'a>, report: &'a LbcEvent<'a>, annotations: &[&str]) -> Self {
        let error_words: HashSet<_> = words(report.error()).collect();
        let named = report.named_ingress();
        let mut search = Self { cx, report, quoted: Vec::new(), holders: Vec::new() };
        for member in cx.group.active().filter(|member| named.as_ref().is_none_or(|named| named == member.key())) {
            let (mut quoted, mut held) = (None, None);
            for (name, value, origin) in settings(member) {
                let is_cause =
                    annotations.iter().any(|cause| name == *cause || (cause.ends_with('.') && name.starts_with(cause)));
                if words(value).any(|word| error_words.contains(word) && (is_cause || is_aws_id(word))) {
                    quoted.get_or_insert_with(|| origin.clone());
                }
                if is_cause || error_words.contains(format!("{ALB_PREFIX}{name}").as_str()) {
                    held.get_or_insert(origin);
                }
            }
            let mut rules = member.ingress().spec.rules.iter();
            let host = rules.position(|rule| failing_host(report) == Some(&rule.host));
            let quoted = host.map(|rule| Origin::member(member.key(), Field::Host { rule })).or(quoted);
            search.quoted.extend(quoted.map(|origin| Suspect { member, origin }));
            search.holders.extend(held.map(|origin| Suspect { member, origin }));
        }
        search
    }

    pub fn blame(&self) -> Blame {
        let suspects = if self.quoted.is_empty() { &self.holders } else { &self.quoted };
        if let Some(named) = self.report.named_ingress() {
            return Blame::Certain(named, suspects.first().map(|suspect| suspect.origin.clone()));
        }
        let successes = self.cx.history.by_member.iter().filter_map(MemberEvents::last_success);
        let deployed = successes.filter_map(revision_seen).max();
        let edited = suspects.iter().filter(|suspect| is_newer(suspect.member, deployed));
        match (&suspects[..], edited.exactly_one(), self.cx.group.active().exactly_one()) {
            ([only], ..) => Blame::Certain(only.member.key().clone(), Some(only.origin.clone())),
            (_, Ok(edited), _) => Blame::Likely(edited.member.key().clone(), edited.origin.clone()),
            (_, _, Ok(sole)) => Blame::Certain(sole.key().clone(), None),
            _ => Blame::Among(suspects.iter().map(|suspect| suspect.member.key().clone()).collect()),
        }
    }

    /// Whether the Event's Ingress has been edited since the Event.
    pub fn follows_an_edit(&self) -> bool {
        let involved = self.report.event.subject().and_then(|involved| self.cx.group.member(&involved.key));
        involved.is_some_and(|member| is_newer(member, revision_seen(self.report)))
    }
}

pub fn failing_host<'w>(report: &LbcEvent<'w>) -> Option<&'w str> {
    words(report.error().split_once("found for host: ")?.1).next()
}

/// The Ingress's resourceVersion when the Event was first recorded.
fn revision_seen(report: &LbcEvent<'_>) -> Option<u64> {
    report.event.involved_object.resource_version.as_ref()?.parse().ok()
}

fn is_newer(member: &Member, than: Option<u64>) -> bool {
    let revision = member.metadata().resource_version.as_ref().and_then(|text| text.parse::<u64>().ok());
    revision.zip(than).is_some_and(|(revision, than)| revision > than)
}

/// A member's settings as annotation name, value and origin, those from IngressClassParams first.
fn settings(member: &Member) -> impl Iterator<Item = (&str, &str, Origin)> {
    let from_params = member.params.iter().flat_map(|params| {
        let spec = &params.spec;
        let lists = [
            ("certificate-arn", "spec.certificateArn", &spec.certificate_arn[..]),
            ("subnets", "spec.subnets", spec.subnets.as_ref().map_or(&[], |subnets| &subnets.ids)),
            ("security-group-prefix-lists", "spec.prefixListsIDs", &spec.prefix_lists),
            ("wafv2-acl-arn", "spec.wafv2AclArn", std::slice::from_ref(&spec.wafv2_acl_arn)),
            ("wafv2-acl-name", "spec.wafv2AclName", std::slice::from_ref(&spec.wafv2_acl_name)),
            ("ssl-policy", "spec.sslPolicy", std::slice::from_ref(&spec.ssl_policy)),
            ("load-balancer-name", "spec.loadBalancerName", std::slice::from_ref(&spec.load_balancer_name)),
        ];
        lists.into_iter().flat_map(move |(name, path, values)| {
            let origin = Origin::new(Kind::IngressClassParams, &params.metadata.key, Field::At(path));
            values.iter().filter(|value| !value.is_empty()).map(move |value| (name, value.as_str(), origin.clone()))
        })
    });
    let annotations = member.metadata().annotations.iter().filter_map(|(key, value)| {
        let name = key.strip_prefix(ALB_PREFIX)?;
        Some((name, value.as_str(), Origin::member(member.key(), Field::alb(name.to_owned()))))
    });
    from_params.chain(annotations)
}

/// Splits text so that names, hosts and ARNs stay whole.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !":/_.*-".contains(c));
    pieces.map(|word| word.trim_matches([':', '.'])).filter(|word| !word.is_empty())
}

fn is_aws_id(word: &str) -> bool {
    ["arn:", "subnet-", "sg-", "pl-", "eipalloc-", "ipam-pool-"].iter().any(|prefix| word.starts_with(prefix))
}
