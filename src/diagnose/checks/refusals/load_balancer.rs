//! Load balancer names, subnets, attributes and certificate ARNs that AWS refuses.

use itertools::Itertools;

use super::{CERTIFICATE_UNUSABLE, RefusalCollector, SETTING_REFUSED, attribute_outside};
use crate::diagnose::CheckContext;
use crate::model::settings::{SubnetSetting, ValueError};
use crate::model::{Arn, LbcFlags, MemberConfig};
use crate::text::quoted;

/// The attributes of an ALB that are set most often.
const ATTRIBUTES: [&str; 12] = [
    "access_logs.s3.bucket",
    "access_logs.s3.enabled",
    "access_logs.s3.prefix",
    "client_keep_alive.seconds",
    "deletion_protection.enabled",
    "idle_timeout.timeout_seconds",
    "routing.http.desync_mitigation_mode",
    "routing.http.drop_invalid_header_fields.enabled",
    "routing.http.preserve_host_header.enabled",
    "routing.http.xff_client_port.enabled",
    "routing.http.xff_header_processing.mode",
    "routing.http2.enabled",
];

#[derive(Clone, Copy)]
pub(super) struct AlbRegion<'a> {
    name: &'a str,
    /// The evidence for the region, as a phrase for the finding's message.
    basis: &'static str,
}

/// The ALB's region or, if unknown, the most common region among the certificates. The oldest member breaks a tie.
pub(super) fn region<'a>(cx: &'a CheckContext<'_>) -> Option<AlbRegion<'a>> {
    cx.region().map(|name| AlbRegion { name, basis: "the load balancer is" }).or_else(|| {
        let lists = cx.model.by_age().flat_map(MemberConfig::explicit_certificates);
        let arns = lists.flat_map(|arns| &arns.value).filter_map(|it| Arn::parse(it));
        let regions = arns.map(|arn| arn.region).filter(|region| !region.is_empty()).collect_vec();
        let votes = regions.iter().copied().counts();
        let name = regions.into_iter().rev().max_by_key(|region| votes.get(region))?;
        Some(AlbRegion { name, basis: "the group's other certificates are" })
    })
}

pub(super) fn check(
    config: &MemberConfig,
    region: Option<AlbRegion<'_>>,
    flags: &LbcFlags,
    out: &mut RefusalCollector<'_>,
) {
    let settings = &config.load_balancer;
    out.validate(SETTING_REFUSED, settings.name.as_ref(), |name| {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (!plain || name.starts_with('-') || name.ends_with('-') || name.starts_with("internal-")).then(|| {
            let wanted = "letters, digits and inner dashes, not starting with internal-";
            ValueError::new(format!("AWS refuses the name {}", quoted(name)), wanted)
        })
    });
    out.validate(SETTING_REFUSED, settings.subnets.as_ref(), |subnets| {
        // One subnet is enough in a Local Zone or on an Outpost, so accept it if the Ingress already has an ALB.
        let excused = flags.single_subnet || config.member.address().is_some();
        (matches!(subnets, SubnetSetting::Listed(names) if names.len() < 2) && !excused)
            .then(|| ValueError::new("it lists fewer than two", "subnets in at least two Availability Zones"))
    });
    for (key, range) in [("idle_timeout.timeout_seconds", 1..=4000), ("client_keep_alive.seconds", 60..=604_800)] {
        out.validate(SETTING_REFUSED, settings.attributes.get(key), |value| attribute_outside(key, range, value));
    }
    // A Gateway that LBC has deployed shows that AWS knows its keys. An Ingress's address does not.
    let is_undeployed_gateway = config.member.gateway().is_some() && !config.member.seems_deployed();
    for (key, written) in settings.attributes.iter().filter(|_| is_undeployed_gateway) {
        out.add(SETTING_REFUSED, &written.origin, misspelt_attribute(key));
    }
    for arns in config.explicit_certificates() {
        for arn in &arns.value {
            out.add(CERTIFICATE_UNUSABLE, &arns.origin, unusable(arn, region));
        }
    }
}

/// A key that is a known one with a word or a letter left out. Any other may be one that AWS has added since.
fn misspelt_attribute(key: &str) -> Option<ValueError> {
    fn words(key: &str) -> Vec<&str> {
        key.split(['.', '_']).collect()
    }
    let is_meant = |known: &&str| {
        let (own, known_words) = (words(key), words(known));
        let lacks_a_word = known_words.len() == own.len() + 1 && own.iter().all(|word| known_words.contains(word));
        lacks_a_word || own == known_words || (key.len() < 100 && strsim::osa_distance(key, known) == 1)
    };
    let meant = ATTRIBUTES.into_iter().find(is_meant).filter(|_| !ATTRIBUTES.contains(&key))?;
    Some(ValueError::advising(format!("AWS knows no attribute {}", quoted(key)), format!("write {meant}")))
}

fn unusable(text: &str, region: Option<AlbRegion<'_>>) -> Option<ValueError> {
    let Some(arn) = Arn::parse(text).filter(Arn::is_certificate) else {
        let wanted = "ARNs such as arn:aws:acm:REGION:ACCOUNT:certificate/ID";
        return Some(ValueError::new(format!("{} is not a certificate's ARN", quoted(text)), wanted));
    };
    let AlbRegion { name: region, basis } = region.filter(|it| !arn.region.is_empty() && arn.region != it.name)?;
    Some(ValueError::advising(
        format!("{} is in {}, but {basis} in {region}", quoted(arn.resource), quoted(arn.region)),
        format!("use a certificate requested or imported in {region}"),
    ))
}
