//! The controllers that run in the cluster: how they are configured, and whether they are up.

use std::collections::BTreeSet;

use super::{Reader, World};

/// Derived from Deployments, Leases and webhook configurations.
///
/// A change here re-evaluates every group, so it holds nothing that ticks, such as a Lease's
/// renewal time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controllers {
    pub lbc: Lbc,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lbc {
    /// Whether its Deployment was seen. If not, `flags` are the defaults.
    pub visible: bool,
    pub flags: LbcFlags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LbcFlags {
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
    /// Feature gate `EnableIPTargetType`.
    pub ip_targets: bool,
    /// Feature gate `WeightedTargetGroups`.
    pub weighted_target_groups: bool,
    /// Feature gate `EnableCertificateManagement`.
    pub certificate_management: bool,
    /// Feature gate `ALBSingleSubnet`.
    pub single_subnet: bool,
}

impl Default for LbcFlags {
    fn default() -> Self {
        Self {
            cluster_name: None,
            region: None,
            ingress_class: "alb".into(),
            watch_namespace: None,
            default_scheme: "internal".into(),
            default_target_type: "instance".into(),
            tolerate_missing_service: true,
            tolerate_missing_action: true,
            backend_security_group: true,
            manage_backend_security_group_rules: false,
            external_managed_tags: BTreeSet::new(),
            required_secret_label: None,
            disable_class_annotation: false,
            disable_group_name_annotation: false,
            ip_targets: true,
            weighted_target_groups: true,
            certificate_management: false,
            single_subnet: false,
        }
    }
}

impl Controllers {
    /// Runs again when a Deployment, Lease or webhook configuration changes, when something
    /// looked up through `reader` does, or when a moment that `reader` was asked about comes.
    pub fn detect(_world: &World, _reader: &Reader<'_>) -> Self {
        Self::default()
    }
}
