//! Tags that AWS refuses: a member's own, and those in which albscope's engine stores its state.

use super::{RefusalCollector, SETTING_REFUSED};
use crate::model::aws::tags;
use crate::model::settings::ValueError;
use crate::model::{Field, MemberConfig, Origin};
use crate::text::quoted;

const LONGEST_KEY: usize = 128;
const LONGEST_VALUE: usize = 256;
const PUNCTUATION: &str = "_.:/=+-@";

pub(super) fn check(config: &MemberConfig, is_managed: bool, refusals: &mut RefusalCollector<'_>) {
    let backends = || config.routing.backends.values();
    for (key, tag) in config.load_balancer.tags.iter().chain(backends().flat_map(|backend| &backend.settings.tags)) {
        refusals.add(SETTING_REFUSED, &tag.origin, bad_tag(key, &tag.value));
    }
    if !is_managed {
        return;
    }
    let mut check_own = |field, key, value: &str, advice| {
        let problem = bad_tag(key, value).map(|problem| ValueError::advising(problem.what, advice));
        refusals.add(SETTING_REFUSED, &Origin::member(config.key(), field), problem);
    };
    let name = config.key().as_str();
    check_own(Field::At("metadata.name"), tags::INGRESS, name, "use a shorter name: albscope keeps it in that tag");
    for backend in backends() {
        let Some(target_type) = backend.settings.target_type() else { continue };
        let is_ipv6 = backend.service.as_ref().is_some_and(|service| service.is_ipv6());
        let value = tags::targets_value(target_type, is_ipv6, &backend.settings.node_labels);
        let advice = "select the nodes by fewer or shorter labels: albscope keeps them in that tag";
        check_own(Field::alb("target-node-labels"), tags::TARGETS, &value, advice);
    }
}

fn bad_tag(key: &str, value: &str) -> Option<ValueError> {
    let is_plain = |c: &char| c.is_alphanumeric() || (c.is_whitespace() && !c.is_control()) || PUNCTUATION.contains(*c);
    let (name, length) = (quoted(key), value.chars().count());
    if let Some(bad_char) = key.chars().chain(value.chars()).find(|character| !is_plain(character)) {
        let what = format!("AWS refuses {} in the tag {name}", quoted(&bad_char.to_string()));
        Some(ValueError::advising(what, format!("use only letters, digits, spaces and {PUNCTUATION} in a tag")))
    } else if key.chars().count() > LONGEST_KEY {
        Some(ValueError::advising(format!("the key {name} is too long"), format!("keep to {LONGEST_KEY} characters")))
    } else if length > LONGEST_VALUE {
        let what = format!("the tag {name} would have {length} characters, and AWS takes {LONGEST_VALUE}");
        Some(ValueError::advising(what, "shorten its value"))
    } else {
        let is_reserved = key.to_ascii_lowercase().starts_with("aws:");
        is_reserved
            .then(|| ValueError::advising(format!("AWS reserves the key {name}"), "use a key without the prefix aws:"))
    }
}
