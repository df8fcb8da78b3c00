//! LBC's command line.

use std::collections::BTreeSet;

use super::version::NOT_IN_AUTO_MODE;
use super::{LbcChange, LbcVersion, ParamsField};
use crate::model::settings::KnownAnnotation;
use crate::model::settings::syntax::boolean;
use crate::model::{Kind, ObjectKey};

/// All that decides how a controller reads Ingresses: its release and its flags.
#[derive(Clone, Debug, PartialEq)]
pub struct LbcFlags {
    pub version: LbcVersion,
    pub is_auto_mode: bool,
    pub cluster_name: Option<String>,
    pub region: Option<String>,
    pub ingress_class: String,
    pub watch_namespace: Option<String>,
    pub default_scheme: String,
    pub default_target_type: String,
    pub tolerate_missing_service: bool,
    pub tolerate_missing_action: bool,
    pub backend_security_group: bool,
    pub manage_backend_security_group_rules: bool,
    pub external_managed_tags: BTreeSet<String>,
    /// `--required-secrets-label`, as key and value.
    pub required_secret_label: Option<(String, String)>,
    pub disable_class_annotation: bool,
    pub disable_group_name_annotation: bool,
    /// Whether `--allowed-certificate-authority-arns` is set.
    pub limits_authorities: bool,
    /// Feature gate `EnableIPTargetType`.
    pub ip_targets: bool,
    /// Feature gate `WeightedTargetGroups`.
    pub weighted_target_groups: bool,
    /// Feature gate `EnableCertificateManagement`.
    pub certificate_management: bool,
    /// Feature gate `ALBSingleSubnet`.
    pub single_subnet: bool,
    /// Feature gate `ALBGatewayAPI`.
    pub gateways: bool,
    /// Feature gate `GatewayListenerSet`.
    pub listener_sets: bool,
}

impl Default for LbcFlags {
    fn default() -> Self {
        Self::read(&ContainerArgs::default())
    }
}

impl LbcFlags {
    pub(super) fn of_auto_mode() -> Self {
        Self { is_auto_mode: true, default_target_type: "ip".into(), ..Self::default() }
    }

    pub fn has(&self, change: LbcChange) -> bool {
        self.version.has(change)
    }

    pub fn reads(&self, annotation: &KnownAnnotation) -> bool {
        annotation.since <= self.version && !(self.is_auto_mode && NOT_IN_AUTO_MODE.contains(&annotation.name))
    }

    pub fn reads_field(&self, field: &ParamsField) -> bool {
        field.since <= self.version && (field.is_in_auto_mode || !self.is_auto_mode)
    }

    /// Whether a listener's default certificate takes one of the ALB's slots. That is unconfirmed for Auto Mode.
    pub fn lists_default_certificate(&self, is_named_twice: bool) -> bool {
        (self.has(LbcChange::ListsDefaultCertificate) && !self.is_auto_mode)
            || (self.has(LbcChange::ListsRepeatedDefaultCertificate) && is_named_twice)
    }

    pub fn params_kind(&self) -> Kind {
        if self.is_auto_mode { Kind::AutoModeParams } else { Kind::IngressClassParams }
    }

    pub fn watches(&self, object: &ObjectKey) -> bool {
        self.watch_namespace.as_ref().is_none_or(|only| only == object.namespace())
    }

    /// Whether LBC takes an Ingress with this class annotation.
    pub fn is_own_class(&self, class: &str) -> bool {
        class == self.ingress_class || (self.ingress_class.is_empty() && class == "alb")
    }

    /// Whether LBC's certificate discovery skips some of the issued certificates that match a host.
    pub fn filters_certificates(&self) -> bool {
        self.limits_authorities || self.certificate_management
    }

    pub(super) fn read(args: &ContainerArgs<'_>) -> Self {
        let label = args.text("required-secrets-label").and_then(|label| label.split_once('='));
        Self {
            version: LbcVersion::NEWEST,
            is_auto_mode: false,
            cluster_name: args.given("cluster-name"),
            region: args.given("aws-region"),
            ingress_class: args.text("ingress-class").unwrap_or("alb").to_owned(),
            watch_namespace: args.given("watch-namespace"),
            default_scheme: args.given("default-load-balancer-scheme").unwrap_or_else(|| "internal".into()),
            default_target_type: args.given("default-target-type").unwrap_or_else(|| "instance".into()),
            tolerate_missing_service: args.switch("tolerate-non-existent-backend-service", true),
            tolerate_missing_action: args.switch("tolerate-non-existent-backend-action", true),
            backend_security_group: args.switch("enable-backend-security-group", true),
            manage_backend_security_group_rules: args.switch("enable-manage-backend-security-group-rules", false),
            external_managed_tags: args.list("external-managed-tags").map(str::to_owned).collect(),
            required_secret_label: label.map(|(key, value)| (key.to_owned(), value.to_owned())),
            disable_class_annotation: args.switch("disable-ingress-class-annotation", false),
            disable_group_name_annotation: args.switch("disable-ingress-group-name-annotation", false),
            limits_authorities: args.given("allowed-certificate-authority-arns").is_some(),
            ip_targets: args.gate("EnableIPTargetType", true),
            weighted_target_groups: args.gate("WeightedTargetGroups", true),
            certificate_management: args.gate("EnableCertificateManagement", false),
            single_subnet: args.gate("ALBSingleSubnet", false),
            gateways: args.gate("ALBGatewayAPI", true),
            listener_sets: args.gate("GatewayListenerSet", true),
        }
    }
}

/// A container's flags, in order.
#[derive(Default)]
pub(super) struct ContainerArgs<'a>(Vec<ContainerFlag<'a>>);

struct ContainerFlag<'a> {
    name: &'a str,
    /// The value after `=`.
    joined: Option<&'a str>,
    /// The next word, which is the value unless the flag is a switch.
    next: Option<&'a str>,
}

impl<'a> ContainerArgs<'a> {
    pub fn new(words: impl IntoIterator<Item = &'a str>) -> Self {
        let mut words = words.into_iter().peekable();
        let mut args = Vec::new();
        while let Some(word) = words.next() {
            // Old releases of KIAC take flags with one dash.
            let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
            let (name, joined) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            args.push(ContainerFlag { name, joined, next: words.next_if(|next| !next.starts_with('-')) });
        }
        Self(args)
    }

    /// The flag's values, except a `$(VARIABLE)`, which is filled in only when the pod starts.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |arg| arg.name == name);
        named.filter_map(|arg| arg.joined.or(arg.next)).filter(|value| !value.contains("$("))
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.values(name).last()
    }

    /// The flag's value, unless that is empty.
    pub fn given(&self, name: &str) -> Option<String> {
        self.text(name).filter(|value| !value.is_empty()).map(str::to_owned)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|arg| arg.name == name)
    }

    pub fn list(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.values(name).flat_map(|value| value.split(',')).filter(|item| !item.is_empty())
    }

    /// A switch takes its value only after `=`: to LBC, `--switch false` means true.
    pub fn switch(&self, name: &str, default: bool) -> bool {
        let last = self.0.iter().rfind(|arg| arg.name == name);
        last.and_then(|arg| arg.joined.map_or(Some(true), |value| boolean(value).ok())).unwrap_or(default)
    }

    fn gate(&self, gate: &str, default: bool) -> bool {
        let settings = self.list("feature-gates").filter_map(|setting| setting.split_once('='));
        let last = settings.filter(|(name, _)| name.trim() == gate).last();
        last.and_then(|(_, value)| boolean(value.trim()).ok()).unwrap_or(default)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> LbcFlags {
        LbcFlags::read(&ContainerArgs::new(line.split(' ')))
    }

    #[test]
    fn values_come_joined_or_apart_and_the_last_wins() {
        let flags =
            read("/controller --cluster-name prod --aws-region=us-east-1 --aws-region eu-west-1 --ingress-class=");
        assert_eq!(flags.cluster_name.as_deref(), Some("prod"));
        assert_eq!(flags.region.as_deref(), Some("eu-west-1"));
        assert_eq!(flags.ingress_class, "");
    }

    #[test]
    fn a_switch_never_takes_the_next_word() {
        assert!(read("--disable-ingress-class-annotation false").disable_class_annotation);
        assert!(!read("--tolerate-non-existent-backend-service=false").tolerate_missing_service);
    }

    #[test]
    fn lists_and_gates_add_up() {
        let flags = read(
            "--external-managed-tags=a,b --external-managed-tags c \
             --feature-gates=ALBSingleSubnet=true,EnableIPTargetType=false --feature-gates WeightedTargetGroups=false",
        );
        assert_eq!(Vec::from_iter(&flags.external_managed_tags), ["a", "b", "c"]);
        assert!(flags.single_subnet && !flags.ip_targets && !flags.weighted_target_groups);
    }

    #[test]
    fn a_variable_is_not_mistaken_for_its_value() {
        assert_eq!(read("--aws-region=$(AWS_REGION) --ingress-class $(CLASS)"), LbcFlags::default());
    }
}
