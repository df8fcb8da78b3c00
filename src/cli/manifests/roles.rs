//! The least-privilege RBAC roles for each mode.

use itertools::Itertools;

use super::{Installation, NAME, head, quote};
use crate::model::objects::{AUTO_MODE_BINDINGS, ApiInfo};
use crate::model::{ENGINE_LEASE, Kind};

const RBAC: &str = "rbac.authorization.k8s.io";
const FOLLOW: &str = "list, watch";
/// The verbs for Secrets, which are only read by name. With list and watch, a change is seen at once.
const READ_SECRET: &str = "get, list, watch";

struct Role<'a> {
    /// `None` for a ClusterRole.
    namespace: Option<&'a str>,
    name: &'static str,
    purpose: &'static str,
    rules: Vec<String>,
}

pub(super) fn for_people(act: bool) -> Vec<String> {
    [observe(), plan()].into_iter().chain(act.then(operate)).map(|role| role.document()).collect()
}

/// Each role, and its binding to the service account.
pub(super) fn for_the_pod(install: &Installation<'_>) -> Vec<String> {
    let Installation { source, args, .. } = install;
    let mut roles = vec![observe()];
    roles.extend(source.engine.vpc_id.is_some().then(plan));
    if source.engine.act {
        roles.extend([operate(), reconcile(), lease(install.lease_namespace())]);
    }
    let secrets = |rule| global("albscope-secrets", "Reads the OIDC Secrets that Ingresses name.", vec![rule]);
    roles.extend(args.all_secrets.then(|| secrets(rule(Kind::Secret, "", READ_SECRET))));
    for (namespace, keys) in &args.secrets.iter().sorted().dedup().chunk_by(|key| key.namespace()) {
        let named = only(rule(Kind::Secret, "", READ_SECRET), keys.map(|key| key.name()));
        roles.push(Role { namespace: Some(namespace), ..secrets(named) });
    }
    roles.iter().flat_map(|role| [role.document(), role.binding(install.namespace)]).collect()
}

fn observe() -> Role<'static> {
    let kinds = Kind::diagnosed().chain(Kind::TARGETS).filter(|kind| *kind != Kind::Secret);
    let apis = kinds.map(Kind::api).chain([AUTO_MODE_BINDINGS]);
    global("albscope-observe", "Reads all that is diagnosed, but for Secrets.", following(apis))
}

fn plan() -> Role<'static> {
    global("albscope-plan", "Finds the targets of albscope's own groups.", following(Kind::TARGETS.map(Kind::api)))
}

fn operate() -> Role<'static> {
    let retry = rule_for(Kind::Gateway.api().group(), "gateways, httproutes, grpcroutes", "patch");
    let rules = vec![rule(Kind::Ingress, "", "get, create, patch, delete"), retry, rule(Kind::Event, "", "create")];
    global("albscope-operate", "Annotations and finalizers, Events, and the copies of Ingresses in a move.", rules)
}

fn reconcile() -> Role<'static> {
    let rules = [Kind::Ingress, Kind::Pod].map(|kind| rule(kind, "/status", "patch"));
    global("albscope-reconcile", "Publishes addresses, and opens readiness gates.", rules.into())
}

fn lease(namespace: &str) -> Role<'_> {
    let rules = vec![rule(Kind::Lease, "", "create"), only(rule(Kind::Lease, "", "get, patch"), [ENGINE_LEASE])];
    let purpose = "Holds the engine's Lease. RBAC cannot limit a create by name.";
    Role { namespace: Some(namespace), name: "albscope-lease", purpose, rules }
}

fn global(name: &'static str, purpose: &'static str, rules: Vec<String>) -> Role<'static> {
    Role { namespace: None, name, purpose, rules }
}

fn following(apis: impl IntoIterator<Item = ApiInfo>) -> Vec<String> {
    let by_group = apis.into_iter().sorted_by_key(|api| api.group()).chunk_by(|api| api.group());
    let rule = |(group, apis)| rule_for(group, &Iterator::map(apis, |api: ApiInfo| api.plural).join(", "), FOLLOW);
    by_group.into_iter().map(rule).collect()
}

fn rule(kind: Kind, subresource: &str, verbs: &str) -> String {
    rule_for(kind.api().group(), &format!("{}{subresource}", kind.api().plural), verbs)
}

fn rule_for(group: &str, resources: &str, verbs: &str) -> String {
    format!("  - apiGroups: [\"{group}\"]\n    resources: [{resources}]\n    verbs: [{verbs}]\n")
}

fn only<'a>(rule: String, names: impl IntoIterator<Item = &'a str>) -> String {
    format!("{rule}    resourceNames: [{}]\n", names.into_iter().map(quote).join(", "))
}

impl Role<'_> {
    fn kind(&self) -> &'static str {
        if self.namespace.is_some() { "Role" } else { "ClusterRole" }
    }

    fn head(&self, kind: &str) -> String {
        head(&format!("{RBAC}/v1"), kind, self.namespace, self.name)
    }

    fn document(&self) -> String {
        format!("# {}\n{}rules:\n{}", self.purpose, self.head(self.kind()), self.rules.concat())
    }

    fn binding(&self, namespace: &str) -> String {
        let (kind, name, namespace) = (self.kind(), self.name, quote(namespace));
        self.head(&format!("{kind}Binding"))
            + &format!("roleRef: {{apiGroup: {RBAC}, kind: {kind}, name: {name}}}\n")
            + &format!("subjects: [{{kind: ServiceAccount, name: {NAME}, namespace: {namespace}}}]\n")
    }
}
