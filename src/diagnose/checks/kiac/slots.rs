//! The certificate slots of KIAC's load balancers. KIAC refills any slot that is freed, so moving members rarely helps.

use itertools::Itertools;

use crate::diagnose::aws::{AlbOfGroup, Overflow, RequiredCertificates};
use crate::diagnose::checks::MOST_RELATED;
use crate::diagnose::checks::capacity::{CERTIFICATES_NEAR_QUOTA, SWAP_OVERFLOWS};
use crate::diagnose::{ActionKind, CheckContext, Finding, Impact, Severity, SuggestedAction};
use crate::model::aws::AlbContents;
use crate::model::objects::Ingress;
use crate::model::{Coverage, Field, KIAC_SHARED, KiacInstallation, Kind, Origin};
use crate::text::{count, some_of};

pub fn check(
    cx: &CheckContext<'_>,
    kiac: &KiacInstallation,
    alb: &AlbOfGroup<'_>,
    contents: &AlbContents,
) -> Vec<Finding> {
    let (quotas, is_assumed) = alb.balancer.quotas(cx.resources.quotas);
    let (used, quota) = (contents.certificates_used(), quotas.certificates);
    // Usage above AWS's default shows that the quota was raised to an unknown value.
    if is_assumed && used > quota {
        return Vec::new();
    }
    let limit = format!("the {}quota is {quota}", if is_assumed { "default " } else { "" });
    let swap = match &cx.resources.overflow {
        Some(overflow) => overflowing(cx, kiac, alb, overflow, &limit),
        None => crowded_out(cx, kiac, alb, contents, quota),
    };
    let near = (used * 10 >= quota.saturating_mul(9) && used > 0).then(|| {
        let (max, spare) = (kiac.max_certificates, quota.saturating_sub(kiac.max_certificates));
        let message = format!(
            "{} holds {used} certificates, and {limit}. KIAC fills it up to {max}, so an update can roll back if it \
             replaces more than {}",
            alb.balancer.label(),
            count(spare, "certificate")
        );
        let fix = "Replace certificates before they expire, and blacklist one at a time, or have the quota raised. \
            Moving an Ingress frees no slot while KIAC has another to put there.";
        // A full load balancer is KIAC's normal state, as long as it leaves a slot spare.
        let severity = if spare > 0 { Severity::Info } else { Severity::Warning };
        Finding::new(CERTIFICATES_NEAR_QUOTA, Impact::Risk, message).severity(severity).fix(fix)
    });
    swap.into_iter().chain(near).collect()
}

fn overflowing(
    cx: &CheckContext<'_>,
    kiac: &KiacInstallation,
    alb: &AlbOfGroup<'_>,
    overflow: &Overflow<'_>,
    limit: &str,
) -> Option<Finding> {
    let Overflow { used, added, .. } = *overflow;
    let (culprit, others) = overflow.adders.split_last()?;
    // KIAC may be passing over an Ingress that it has never given an address.
    let is_foreseen = overflow.adders.iter().any(|it| it.address().is_none()) || kiac.filters_certificates;
    let doubt = match alb.stack.is_some_and(|stack| stack.status.is_rollback()) {
        _ if overflow.is_quota_assumed => Some("Unless it was raised"),
        true => None,
        false if kiac.deployment.is_none() => Some("If KIAC has its default flags"),
        false if is_foreseen || *cx.world.coverage(Kind::Ingress) != Coverage::Complete => {
            Some("If KIAC places them there")
        }
        false => None,
    };
    let (effect, outcome) = match doubt {
        Some(doubt) => (Impact::Risk, format!("{doubt}, the update rolls back")),
        None => (Impact::BlocksGroup, "CloudFormation adds first, so the update rolls back".into()),
    };
    let reused = match overflow.dropped.len() {
        0 => String::new(),
        dropped => {
            format!(". KIAC reuses the slots of {} at once", count(dropped, "expired or blacklisted certificate"))
        }
    };
    let message = format!(
        "Adding {} for {} to the {used} on {} makes {}, and {limit}{reused}. {outcome}",
        count(added, "certificate"),
        some_of(overflow.adders.iter().map(|it| it.key())),
        alb.balancer.label(),
        used + added,
    );
    let required = |ingress: &Ingress| cx.resources.required_certs.iter().find(|it| it.key() == ingress.key());
    let origin =
        required(culprit).map_or_else(|| Origin::member(culprit.key(), Field::At("spec.rules")), |it| it.origin());
    let action = match overflow.to_dedicate[..] {
        [mover] if mover.metadata.uid.is_some() => required(mover).and_then(|it| it.arns.first()),
        _ => None,
    };
    let action = action.map(|arn| SuggestedAction { shortcut: ActionKind::Move, target: arn.clone() });
    let finding = Finding::new(SWAP_OVERFLOWS, effect, message).blame_origin(culprit.key(), &origin);
    let finding = finding.related(others.iter().take(MOST_RELATED).map(|it| it.key().clone()));
    Some(Finding { action, ..finding.fix(format!("{}.", remedies(kiac, overflow))) })
}

/// The changes that end an overflow without moving any other Ingress, the smallest first.
pub fn remedies(kiac: &KiacInstallation, overflow: &Overflow<'_>) -> String {
    let movers = overflow.to_dedicate.iter().map(|it| it.key()).join(", ");
    let dedicate = (!movers.is_empty()).then(|| format!("set {KIAC_SHARED} to \"false\" on {movers}"));
    // During an update the stack's tags show the newcomers' certificates, and a KIAC with new flags would count them.
    let restart = |change: String| {
        let deployment = kiac.deployment.as_ref().map_or_else(|| "KIAC".into(), |key| format!("Deployment {key}"));
        format!(
            "scale {deployment} to zero, wait until the stack is UPDATE_ROLLBACK_COMPLETE, {change}, and scale it up"
        )
    };
    let lower = overflow.lower_limit.map(|limit| {
        let steps = restart(format!("set --max-certs-alb={limit}"));
        format!("{steps} (in another order, or with a lower value, KIAC moves every Ingress off the stack)")
    });
    // With its certificates listed again, the stack has no more free slots than the quota has.
    let can_restore = kiac.max_certificates <= overflow.quota && !overflow.dropped.is_empty();
    let restore = (can_restore && dedicate.is_none() && lower.is_none()).then(|| {
        let (blacklisted, expired): (Vec<&str>, Vec<&str>) =
            overflow.dropped.iter().partition(|arn| kiac.blacklist.contains(**arn));
        let renew = (!expired.is_empty()).then(|| format!("import renewed certificates as {}", expired.join(", ")));
        let allow =
            (!blacklisted.is_empty()).then(|| restart(format!("take {} off the blacklist", blacklisted.join(", "))));
        renew.into_iter().chain(allow).join(", then ")
    });
    let raise = format!("have the certificate quota raised to {}", overflow.used + overflow.added);
    let mut text = dedicate.into_iter().chain(lower).chain(restore).chain([raise]).join(". Or ");
    text[..1].make_ascii_uppercase();
    if movers.is_empty() {
        text += ". Do not move these Ingresses to dedicated load balancers: KIAC may give their slots to others";
    }
    text
}

/// The finding for members whose new certificates do not fit, and which KIAC therefore places elsewhere.
fn crowded_out(
    cx: &CheckContext<'_>,
    kiac: &KiacInstallation,
    alb: &AlbOfGroup<'_>,
    contents: &AlbContents,
    quota: usize,
) -> Option<Finding> {
    let placed = alb.stack.filter(|stack| kiac.manages(stack) && cx.world.has_certificates())?.placed_certificates();
    let is_new = |arn: &&String| !placed.contains_key(arn.as_str()) && !contents.all_certificates().contains(*arn);
    let adds = |certs: &&RequiredCertificates<'_>| certs.arns.iter().any(|arn| is_new(&arn));
    let adders = cx.resources.certs_on(alb).filter(adds).collect_vec();
    let (culprit, others) = adders.split_last()?;
    let (used, added) =
        (contents.certificates_used(), adders.iter().flat_map(|it| &it.arns).filter(is_new).unique().count());
    if used + added <= quota {
        return None;
    }
    let message = format!(
        "{} holds {used} certificates, and has no room for the {added} more of {}. KIAC moves those that do not fit to \
         another load balancer, under a new address",
        alb.balancer.label(),
        some_of(adders.iter().map(|it| it.key()))
    );
    let finding = Finding::new(SWAP_OVERFLOWS, Impact::Risk, message).fix("Check that DNS follows the new address.");
    let related = others.iter().take(MOST_RELATED).map(|certs| certs.key().clone());
    Some(finding.blame_origin(culprit.key(), &culprit.origin()).related(related))
}
