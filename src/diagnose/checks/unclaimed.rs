//! Ingresses that are meant for an ALB, and whose class keeps them from the controller or from its settings.

use super::class::CLASS_NAME;
use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::{Ingress, IngressClass, IngressClassParams, ParamsSpec};
use crate::model::{
    ALB_PREFIX, CLASS_ANNOTATION, Field, GROUP_NAME, IsolationRecord, Kind, LbcChange, ObjectKey, Origin, Owner,
    PARAMS_FIELDS, WebhookRegistration, is_alb_like,
};
use crate::text::quoted;

codes! {
    UNCLAIMED = "ingress-unclaimed" {
        title: "The Ingress is meant for an ALB, and no controller will serve it",
        meaning: "It names no class while none is the default, its class misspells the controller, its class annotation \
            is nobody's, or LBC does not watch its namespace. It gets no address and no Event.",
        remedy: "Set spec.ingressClassName to a class whose spec.controller is ingress.k8s.aws/alb.",
    }
    PARAMS_BYPASSED = "class-params-bypassed" {
        title: "The class annotation bypasses the class's IngressClassParams",
        meaning: "LBC does not look up the IngressClass of an Ingress that has kubernetes.io/ingress.class, so the \
            scheme, group and other settings of its Params do not apply. It is an error if they hold a protection.",
        remedy: "Replace the annotation with spec.ingressClassName.",
    }
    ANNOTATION_DISABLED = "annotation-disabled" {
        title: "LBC's webhook refuses a new Ingress with this annotation",
        meaning: "LBC runs with --disable-ingress-class-annotation or --disable-ingress-group-name-annotation. \
            Ingresses that already have the annotation keep working.",
        remedy: "Use spec.ingressClassName, and name the group in the class's IngressClassParams.",
    }
}

const ANNOTATED_CLASS: Field = Field::Annotation(std::borrow::Cow::Borrowed(CLASS_ANNOTATION));

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for ingress in cx.group.active().map(|member| member.ingress()) {
        match cx.group.id.owner {
            Owner::Other if IsolationRecord::origin(&ingress.metadata).is_none() => {
                findings.extend(unclaimed(cx, ingress))
            }
            Owner::Lbc => findings.extend(bypassed(cx, ingress).into_iter().chain(disabled(cx, ingress))),
            _ => {}
        }
    }
}

fn class_named<'a>(cx: &CheckContext<'a>, name: &str) -> Option<&'a IngressClass> {
    cx.world.get::<IngressClass>(&ObjectKey::global(name)).found().map(|class| &**class)
}

fn unclaimed(cx: &CheckContext<'_>, ingress: &Ingress) -> Option<Finding> {
    let (key, lbc) = (ingress.key(), cx.controllers.lbc_for(ingress));
    let finding =
        |why: String, field| Finding::blocking(UNCLAIMED, format!("No controller serves it: {why}")).blame(key, field);
    let annotated = ingress.metadata.annotation(CLASS_ANNOTATION);
    let default = cx.controllers.default_classes.first().map(ObjectKey::name);
    let class =
        annotated.or(ingress.spec.ingress_class_name.as_deref()).or(default).and_then(|name| class_named(cx, name));
    if let (None, Some(class)) = (annotated, class)
        && let Some(meant) = meant_controller(&class.spec.controller)
    {
        let (name, wrong) = (&class.metadata.key, quoted(&class.spec.controller));
        let origin = Origin::new(Kind::IngressClass, name, Field::At("spec.controller"));
        let fix = format!("Create IngressClass {name} again with spec.controller {meant}: the field cannot be edited.");
        return Some(
            finding(format!("IngressClass {name} names the controller {wrong}"), CLASS_NAME)
                .blame_origin(key, &origin)
                .fix(fix),
        );
    }
    // An address shows that some controller has taken it.
    if ingress.address().is_some() {
        return None;
    }
    let owner = class.map_or(Owner::Other, IngressClass::owner);
    let is_lbcs = annotated.map_or(owner == Owner::Lbc, |name| lbc.flags.is_own_class(name));
    let name_it = |class: &str| format!("Set spec.ingressClassName to {class}");
    Some(match annotated {
        _ if is_lbcs && let Some(watched) = lbc.flags.watch_namespace.as_ref().filter(|_| !lbc.flags.watches(key)) => {
            finding(format!("LBC runs with --watch-namespace={watched}"), Field::At("metadata.namespace"))
                .fix(format!("Move it to namespace {watched}, or run LBC without that flag."))
        }
        Some(name) if owner != Owner::Other || is_alb_like(name) => {
            let is_assumed = owner != Owner::AutoMode && lbc.deployment.is_none() && !ingress.metadata.is_stored();
            let why = match owner {
                Owner::AutoMode | Owner::Albscope => format!("{owner} does not read {CLASS_ANNOTATION}"),
                _ if lbc.deployment.is_none() => format!(
                    "its class annotation is {}, and LBC takes \"alb\" unless its --ingress-class differs",
                    quoted(name)
                ),
                _ => format!(
                    "its class annotation is {}, and LBC takes only {}",
                    quoted(name),
                    quoted(&lbc.flags.ingress_class)
                ),
            };
            let meant = class.map_or("the controller's class", |class| class.metadata.key.name());
            let finding = finding(why, ANNOTATED_CLASS).fix(format!("{}, and remove the annotation.", name_it(meant)));
            if is_assumed { Finding { effect: Impact::Risk, ..finding }.severity(Severity::Warning) } else { finding }
        }
        None if ingress.spec.ingress_class_name.is_none() && has_alb_annotations(ingress) => {
            let why = match class {
                None => "no class is the default".to_owned(),
                Some(_) if owner == Owner::Lbc => {
                    format!("LBC reads the default class only from {}", LbcChange::DefaultClass.since())
                }
                Some(_) => return None,
            };
            finding(format!("it names no class, and {why}"), CLASS_NAME)
                .fix(format!("{}.", name_it("the controller's class, such as alb")))
        }
        _ => return None,
    })
}

fn has_alb_annotations(ingress: &Ingress) -> bool {
    ingress.metadata.annotations.keys().any(|key| key.starts_with(ALB_PREFIX))
}

/// The ALB controller that a class's `spec.controller` misspells. Other clouds' controllers are also called alb.
fn meant_controller(written: &str) -> Option<&'static str> {
    let lowercase = written.to_lowercase();
    let names = [Owner::Lbc, Owner::AutoMode, Owner::Albscope].into_iter().filter_map(Owner::controller_name);
    let (distance, nearest) = names.map(|name| (strsim::levenshtein(&lowercase, name), name)).min()?;
    let is_near =
        distance <= 2 || ["k8s.aws", "amazonaws.com", "albscope"].iter().any(|domain| lowercase.contains(domain));
    (is_near && written != nearest).then_some(nearest)
}

fn bypassed(cx: &CheckContext<'_>, ingress: &Ingress) -> Option<Finding> {
    let annotated = ingress.metadata.annotation(CLASS_ANNOTATION)?;
    let class = class_named(cx, ingress.spec.ingress_class_name.as_deref().unwrap_or(annotated))?;
    let name = ObjectKey::global(&class.spec.parameters.as_ref().filter(|_| class.owner() == Owner::Lbc)?.name);
    let mut spec = cx.world.get::<IngressClassParams>(&name).found()?.spec.clone();
    if spec == ParamsSpec::default() {
        return None;
    }
    let protects = PARAMS_FIELDS.iter().any(|field| field.is_protection && (field.take)(&mut spec));
    let message = format!("With {CLASS_ANNOTATION}, LBC applies nothing of IngressClassParams {name}");
    let fix = format!(
        "Set spec.ingressClassName to {}, and remove the annotation. Another scheme or group there replaces its ALB.",
        class.metadata.key
    );
    let finding = Finding::new(PARAMS_BYPASSED, Impact::SilentMisroute, message).fix(fix);
    Some(
        finding
            .severity(if protects { Severity::Error } else { Severity::Warning })
            .blame(ingress.key(), ANNOTATED_CLASS),
    )
}

fn disabled(cx: &CheckContext<'_>, ingress: &Ingress) -> Option<Finding> {
    let metadata = &ingress.metadata;
    if metadata.uid.is_some() || metadata.is_stored() || cx.lbc.admission == WebhookRegistration::Absent {
        return None;
    }
    let (flag, field) = match () {
        () if cx.flags.disable_class_annotation && metadata.annotation(CLASS_ANNOTATION).is_some() => {
            ("class", ANNOTATED_CLASS)
        }
        () if cx.flags.disable_group_name_annotation && metadata.annotation(GROUP_NAME).is_some() => {
            ("group-name", Field::alb("group.name"))
        }
        () => return None,
    };
    let message = format!("LBC runs with --disable-ingress-{flag}-annotation, so its webhook refuses this new Ingress");
    Some(Finding::new(ANNOTATION_DISABLED, Impact::BlocksIngress, message).blame(ingress.key(), field))
}
