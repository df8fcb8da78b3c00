//! Annotations that are misspelt or unused.

use itertools::Itertools;

use crate::diagnose::code::codes;
use crate::diagnose::{CheckContext, Finding, Impact, Severity};
use crate::model::objects::Metadata;
use crate::model::settings::{ANNOTATIONS, AnnotationScope, KnownAnnotation};
use crate::model::{ALB_PREFIX, Field, FieldChange, Kind, MemberConfig, Origin};
use crate::text::clip;

codes! {
    ANNOTATION_MISSPELT = "annotation-misspelt" {
        title: "An annotation's name is nearly, but not quite, a real one",
        meaning: "Unknown annotations are ignored without a word, so the setting keeps its default.",
        remedy: "Rename the annotation.",
    }
    ANNOTATION_UNUSED = "annotation-unused" {
        title: "An annotation has no effect",
        meaning: "Its name is unknown, or it is an action, condition or transform that no backend names.",
        remedy: "Remove it, or correct its name.",
    }
}

/// The longest key that is checked for typos. No real key is nearly as long, and long comparisons are slow.
const LONGEST_KEY: usize = 320;
/// The most unknown annotations reported per object, since each is compared with every known name, which is slow.
const MOST_UNKNOWN: usize = 20;

pub fn check(cx: &CheckContext<'_>, findings: &mut Vec<Finding>) {
    for config in &cx.model.configs {
        let own = std::iter::once((Kind::Ingress, config.member.metadata()));
        for (kind, metadata) in own.chain(config.routing.services().map(|service| (Kind::Service, &service.metadata))) {
            let keys = metadata.annotations.keys().filter(|key| key.len() <= LONGEST_KEY);
            for (key, (finding, meant)) in
                keys.filter_map(|key| Some((key, unknown(key, metadata)?))).take(MOST_UNKNOWN)
            {
                let origin = Origin::new(kind, &metadata.key, Field::Annotation(key.clone().into()));
                let renaming = meant.filter(|_| kind == Kind::Ingress).map(|meant| rename(metadata, key, meant));
                findings.push(finding.blame_origin(config.key(), &origin).patching(renaming.into_iter().flatten()));
            }
        }
        unreferenced(config, findings);
    }
}

fn rename(metadata: &Metadata, key: &str, meant: String) -> [FieldChange; 2] {
    let ([old, new], value) =
        ([key.to_owned(), meant].map(|key| Field::Annotation(key.into())), metadata.annotation(key));
    [FieldChange::of(&old, value, None::<&str>), FieldChange::of(&new, None::<&str>, value)]
}

/// The finding for an unknown annotation, with the key that was meant.
fn unknown(key: &str, metadata: &Metadata) -> Option<(Finding, Option<String>)> {
    let meant = match key.strip_prefix(ALB_PREFIX) {
        Some(name) if KnownAnnotation::find(name).is_some() => return None,
        Some(name) => nearest(name),
        None => {
            let (prefix, name) = key.split_once('/')?;
            KnownAnnotation::find(name).filter(|_| resembles_ours(prefix))?;
            Some(name.to_owned())
        }
    };
    let meant = meant.map(|name| format!("{ALB_PREFIX}{name}")).filter(|meant| metadata.annotation(meant).is_none());
    let finding = match &meant {
        Some(meant) => {
            let (key, name) = match key.strip_prefix(ALB_PREFIX) {
                Some(name) => (name, meant.trim_start_matches(ALB_PREFIX)),
                None => (key, meant.as_str()),
            };
            let message = format!("{key} is ignored; the real name is {name}");
            Finding::new(ANNOTATION_MISSPELT, Impact::SilentMisroute, message).fix(format!("Rename it to {meant}."))
        }
        None => unused(format!("{} is not an annotation that the controller knows", clip(key, 120))),
    };
    Some((finding, meant))
}

/// The real name that `typo` is closest to, if it is close to any.
fn nearest(typo: &str) -> Option<String> {
    let lowercase = typo.to_lowercase();
    let families = ANNOTATIONS.iter().filter(|annotation| annotation.has_suffix());
    let in_families = families.filter_map(|family| Some(format!("{}.{}", family.stem(), typo.split_once('.')?.1)));
    let similarity = |name: &String| strsim::normalized_damerau_levenshtein(&lowercase, &name.to_lowercase());
    let scored =
        KnownAnnotation::exact_names().map(String::from).chain(in_families).map(|name| (similarity(&name), name));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score >= 0.65);
    best.map(|(_, name)| name).or_else(|| abbreviated(&lowercase).map(Into::into))
}

/// The annotation name that `short` abbreviates: the shortest that starts with it, or else the only match.
fn abbreviated(short: &str) -> Option<&'static str> {
    const GAPS: [char; 3] = ['-', '.', '_'];
    let fits = |name: &&str| {
        let mut words = name.split(GAPS);
        short.split(GAPS).all(|part| part.len() >= 3 && words.any(|word| word.starts_with(part)))
    };
    let names: Vec<_> = KnownAnnotation::exact_names().filter(fits).collect();
    let begun = names.iter().filter(|name| name.starts_with(short)).min_by_key(|name| name.len());
    begun.or(names.first().filter(|_| names.len() == 1)).copied()
}

fn resembles_ours(prefix: &str) -> bool {
    let ours = ALB_PREFIX.trim_end_matches('/');
    // The prefixes of other clouds' controllers differ from LBC's only in the first label.
    let anothers =
        prefix.split_once('.').is_some_and(|(first, rest)| first != "alb" && rest == "ingress.kubernetes.io");
    prefix == "alb.ingress.k8s.io" || (!anothers && strsim::damerau_levenshtein(prefix, ours) <= 2)
}

fn unreferenced(config: &MemberConfig, findings: &mut Vec<Finding>) {
    let ingress = config.member.ingress();
    let services = ingress.backends().filter_map(|backend| backend.service.as_ref());
    let ports = services.map(|service| (service.name.as_str(), service.port.name.as_deref())).into_group_map();
    for name in ingress.metadata.annotations.keys().filter_map(|key| key.strip_prefix(ALB_PREFIX)) {
        let Some((family, subject)) = name.split_once('.') else { continue };
        let shown = clip(subject, 120);
        let finding = match (family, ports.get(subject)) {
            ("listener-attributes", _) => unknown_listener(config, subject),
            ("actions", Some(ports)) if !ports.contains(&Some("use-annotation")) => Some(
                unused(format!("Backend {shown} names a real port, so its action is never read"))
                    .fix("Name the port use-annotation, or remove the action."),
            ),
            (_, None)
                if KnownAnnotation::find(name)
                    .is_some_and(|annotation| annotation.scope == AnnotationScope::Backend) =>
            {
                Some(unused(format!("No backend is called {shown}, so its {family} are never read")))
            }
            _ => None,
        };
        findings.extend(finding.map(|finding| finding.blame(config.key(), Field::alb(name.to_owned()))));
    }
}

/// Listener attributes are read only under the exact name of one of the member's own listeners.
fn unknown_listener(config: &MemberConfig, listener: &str) -> Option<Finding> {
    let mut own = config.listeners.ports.as_ref()?.value.iter().map(|(port, protocol)| format!("{protocol}-{port}"));
    let is_meant = |name: &String| name.eq_ignore_ascii_case(&listener.replace(['.', '_'], "-"));
    match own.find(is_meant) {
        Some(name) if name == listener => None,
        Some(name) => {
            let message = format!("listener-attributes.{listener} is ignored; the listener is called {name}");
            let finding = Finding::new(ANNOTATION_MISSPELT, Impact::SilentMisroute, message);
            let [key, meant] = [listener, &name].map(|name| format!("{ALB_PREFIX}listener-attributes.{name}"));
            let finding = finding.fix(format!("Rename it to {meant}.")).blame(config.key(), Field::At("metadata"));
            Some(finding.patching(rename(config.member.metadata(), &key, meant)))
        }
        None => Some(unused(format!("It has no listener {}, so these attributes are never read", clip(listener, 120)))),
    }
}

fn unused(message: String) -> Finding {
    Finding::new(ANNOTATION_UNUSED, Impact::Risk, message).severity(Severity::Info)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_typo_leads_to_the_real_name() {
        assert_eq!(nearest("certificate-arns").as_deref(), Some("certificate-arn"));
        assert_eq!(nearest("group-name").as_deref(), Some("group.name"));
        assert_eq!(nearest("schema").as_deref(), Some("scheme"));
        assert_eq!(nearest("action.login").as_deref(), Some("actions.login"));
        assert_eq!(nearest("group").as_deref(), Some("group.name"));
        assert_eq!(nearest("order").as_deref(), Some("group.order"));
        assert_eq!(nearest("cert-arn").as_deref(), Some("certificate-arn"));
        assert_eq!([nearest("owner"), nearest("name")], [None, None]);
    }
}
