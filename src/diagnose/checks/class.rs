//! Ingresses whose class or group name cannot be used.

use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::{ClassFault, Field, Group, LbcChange, Member, MemberState, ObjectKey, Owner};
use crate::text::{quoted, some_of};

codes! {
    CLASS_MISSING = "class-missing" {
        title: "The Ingress names an IngressClass that does not exist",
        meaning: "LBC skips such an Ingress. If it had already claimed it, the whole group fails to load, and the other \
            members get no Event. LBC's webhook also refuses every update to the Ingress, whichever controller it is for.",
        remedy: "Restore the IngressClass exactly as it was, or name one that exists.",
        fragments: ["invalid ingress class", "invalid IngressClass configuration"],
    }
    CLASS_PARAMS_INVALID = "class-params-invalid" {
        title: "The class's parameters are missing, of the wrong kind, or exclude the namespace",
        meaning: "LBC treats the class as invalid for this Ingress. It skips the Ingress, or fails the whole group \
            if it had already claimed it.",
        remedy: "Point spec.parameters of the class at IngressClassParams that exist and admit the namespace.",
        fragments: ["invalid ingress class", "references unknown parameters", "namespaceSelector of IngressClassParams"],
    }
    SEVERAL_DEFAULT_CLASSES = "several-default-classes" {
        title: "Several IngressClasses are the default, and an Ingress names none",
        meaning: "LBC classifies every Ingress in the cluster whenever it loads a group. While one of them cannot be \
            classified, no group loads.",
        remedy: "Remove ingressclass.kubernetes.io/is-default-class from all classes but one.",
        fragments: ["multiple default IngressClasses found"],
    }
    GROUP_NAME_INVALID = "group-name-invalid" {
        title: "The group name is not valid",
        meaning: "The Ingress joins no group and gets no ALB. If it was in a group, it leaves and loses its rules.",
        remedy: "Use up to 63 lowercase letters, digits, dashes and dots, with a letter or digit at both ends.",
        fragments: ["invalid ingress group"],
    }
}

pub(super) const CLASS_NAME: Field = Field::At("spec.ingressClassName");

/// `unclassifiable` are the cluster's Ingresses that name no class while several classes are the default.
pub fn check(cx: &CheckContext<'_>, unclassifiable: &[ObjectKey], findings: &mut Vec<Finding>) {
    let group = cx.group;
    for member in &group.members {
        findings.extend(super::manifests::removed_api_version(member.ingress()));
        match &member.state {
            MemberState::InvalidClass(fault) => findings.push(invalid_class(cx, member, fault)),
            MemberState::InvalidGroupName(name) => findings.push(invalid_group_name(group, member, name)),
            MemberState::Active | MemberState::Terminating | MemberState::Leaving => {}
        }
    }
    let is_outsider = |key: &&ObjectKey| group.id.owner == Owner::Lbc && group.member(key).is_none();
    if let Some(outsider) = unclassifiable.iter().find(|key| cx.flags.watches(key)).filter(is_outsider) {
        let message = format!("{outsider} names no class while several are the default, which stops every LBC group");
        findings.push(Finding::blocking(SEVERAL_DEFAULT_CLASSES, message).blame(outsider, CLASS_NAME));
    }
}

fn invalid_class(cx: &CheckContext<'_>, member: &Member, fault: &ClassFault) -> Finding {
    let owner = cx.group.id.owner;
    let finding = match fault {
        ClassFault::ClassMissing { class } if owner == Owner::Other => {
            let is_refused = cx.controllers.lbc().iter().any(|lbc| lbc.webhook_has(LbcChange::WebhookResolvesClass));
            let so = if is_refused { ", so LBC's webhook would refuse updates" } else { "" };
            let message = format!("IngressClass {} does not exist{so}", quoted(class));
            Finding::new(CLASS_MISSING, Impact::Risk, message).severity(Severity::Info)
        }
        ClassFault::ClassMissing { class } => {
            Finding::blocking(CLASS_MISSING, format!("IngressClass {} does not exist", quoted(class)))
                .fix(format!("Restore IngressClass {} exactly as it was, or name a class that exists.", quoted(class)))
        }
        ClassFault::ParamsMissing { class, params } => {
            let message =
                format!("IngressClass {class} names IngressClassParams {}, which do not exist", quoted(params));
            Finding::blocking(CLASS_PARAMS_INVALID, message)
                .fix(format!("Create IngressClassParams {}, or correct spec.parameters of the class.", quoted(params)))
        }
        ClassFault::ForeignParameters { class, reference } => {
            let kind = format!("{}/{}", reference.api_group.as_deref().unwrap_or_default(), reference.kind);
            let message = format!("IngressClass {class} has parameters of kind {}", quoted(&kind));
            Finding::blocking(CLASS_PARAMS_INVALID, message).fix(format!(
                "Give spec.parameters of the class apiGroup {} and kind IngressClassParams.",
                cx.flags.params_kind().api().group()
            ))
        }
        ClassFault::NamespaceExcluded { params } => {
            let namespace = member.key().namespace();
            let message =
                format!("The namespaceSelector of IngressClassParams {params} excludes namespace {namespace}");
            Finding::blocking(CLASS_PARAMS_INVALID, message)
                .fix(format!("Label namespace {namespace} to match the selector, or use another class."))
        }
        ClassFault::SeveralDefaults { classes } => Finding::blocking(
            SEVERAL_DEFAULT_CLASSES,
            format!("It names no class, and several are the default: {}", some_of(classes)),
        ),
    };
    let spares_group = finding.effect.blocks() && !cx.flags.has(LbcChange::InvalidClassFailsGroup);
    let effect = if spares_group { Impact::BlocksIngress } else { finding.effect };
    Finding { effect, ..finding }.blame(member.key(), CLASS_NAME)
}

fn invalid_group_name(group: &Group, member: &Member, name: &str) -> Finding {
    let is_kept = group.id.owner == Owner::Albscope && member.claimed;
    let outcome = if is_kept { "stays as it was deployed" } else { "gets no ALB" };
    let message = format!("{} is not a valid group name, so the Ingress {outcome}", quoted(name));
    Finding::blocking(GROUP_NAME_INVALID, message).blame(member.key(), Field::alb("group.name"))
}
