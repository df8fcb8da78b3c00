//! The list and watch requests for each stream, with narrower fallbacks for when RBAC forbids them.

use std::fmt;
use std::time::Duration;

use itertools::Itertools;
use url::form_urlencoded::Serializer;

use super::ClusterError;
use crate::model::objects::{AUTO_MODE_BINDINGS, ApiInfo};
use crate::model::{Coverage, KIAC_NAME, Kind, LBC_NAME, LabelQuery, ObjectRef};
use crate::text::quoted;

const CONTROLLER_NAMESPACE: &str = "kube-system";
const GATEWAY_BETA: &str = "gateway.k8s.aws/v1beta1";

/// A set of objects that one reflector lists and watches.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum WatchStream {
    Kind(Kind),
    Named(ObjectRef),
    /// Some objects of a kind that is not listed in full, or not yet. They join the kind's other objects.
    Part(LabelQuery),
    /// A query of the diagnosis, whose answer is kept apart from the kind's other objects.
    Query(LabelQuery),
    /// The Events of a kind other than Ingress. A field selector takes one kind, so each needs a stream of its own.
    EventsOf(Kind),
    AutoModeBindings,
    /// One of LBC's configuration kinds for Gateways, in the API version of releases before 3.5.
    Beta(Kind),
}

impl WatchStream {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Kind(kind) | Self::Beta(kind) => *kind,
            Self::Named(object) => object.kind,
            Self::Part(query) | Self::Query(query) => query.kind,
            Self::EventsOf(_) => Kind::Event,
            Self::AutoModeBindings => Kind::TargetGroupBinding,
        }
    }

    /// What is read only where Gateways can be.
    pub fn for_gateways() -> impl Iterator<Item = Self> {
        let kinds = Kind::diagnosed().filter(|kind| kind.is_for_gateways() && *kind != Kind::Gateway);
        kinds.map(Self::Kind).chain([Self::EventsOf(Kind::Gateway)])
    }

    /// The stream to read where the server does not have this one.
    pub fn older(&self) -> Option<Self> {
        let Self::Kind(kind) = self else { return None };
        (GATEWAY_BETA.split('/').next() == Some(kind.api().group())).then_some(Self::Beta(*kind))
    }

    /// The Deployments among which the controllers usually are. Their flags are needed before all workloads are in.
    pub fn controllers() -> [Self; 3] {
        let places = [
            (CONTROLLER_NAMESPACE, String::new()),
            ("", format!("app.kubernetes.io/name={LBC_NAME}")),
            ("", format!("application={KIAC_NAME}")),
        ];
        places.map(|(namespace, selector)| Self::Part(LabelQuery::new(Kind::Deployment, namespace, selector)))
    }
}

impl fmt::Display for WatchStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(kind) => f.write_str(kind.api().plural),
            Self::Named(object) => object.fmt(f),
            Self::Part(query) | Self::Query(query) => query.fmt(f),
            Self::AutoModeBindings => f.write_str("the targetgroupbindings of EKS Auto Mode"),
            Self::EventsOf(kind) => write!(f, "the events of {}", kind.api().plural),
            Self::Beta(kind) => write!(f, "{} in {GATEWAY_BETA}", kind.api().plural),
        }
    }
}

/// The namespaces to read.
#[derive(Clone, Debug)]
pub(super) struct NamespaceScope {
    /// The `-n` flag. `None` means all namespaces or, if that is forbidden, the context's namespace.
    pub chosen: Option<String>,
    pub of_context: String,
    /// The only namespace in which the [late kinds](Kind::is_listed_late) are listed, where a command needs no other.
    pub of_backends: Option<String>,
}

impl NamespaceScope {
    pub fn new(chosen: Option<&str>, of_context: &str) -> Result<Self, ClusterError> {
        if let Some(namespace) = chosen.filter(|namespace| !is_name(namespace)) {
            return Err(ClusterError::Namespace(quoted(namespace)));
        }
        let of_context = if is_name(of_context) { of_context } else { "default" };
        Ok(Self { chosen: chosen.map(Into::into), of_context: of_context.into(), of_backends: None })
    }

    /// The queries that can read `stream`, best first. Empty if the stream's object name is invalid.
    pub fn queries(&self, stream: &WatchStream) -> Vec<ListQuery> {
        let kind = stream.kind();
        let api = match stream {
            WatchStream::AutoModeBindings => AUTO_MODE_BINDINGS,
            WatchStream::Beta(_) => ApiInfo { api_version: GATEWAY_BETA, ..kind.api() },
            _ => kind.api(),
        };
        let query =
            |namespace: Option<&str>, filter| ListQuery { kind, api, namespace: namespace.map(Into::into), filter };
        let everywhere = |kind, filter: ListSelector| {
            self.namespaces(kind).into_iter().map(|at| query(at, filter.clone())).collect()
        };
        match stream {
            WatchStream::Kind(_) | WatchStream::AutoModeBindings | WatchStream::Beta(_) => {
                everywhere(kind, ListSelector::default_for(kind))
            }
            WatchStream::EventsOf(subject) => {
                let scope = if *subject == Kind::Gateway { *subject } else { kind };
                everywhere(scope, ListSelector::Fields(format!("involvedObject.kind={subject}")))
            }
            WatchStream::Named(ObjectRef { key, .. }) if !is_name(key.namespace()) || !is_name(key.name()) => {
                Vec::new()
            }
            // RBAC's resourceNames allow a list or watch that selects on the name.
            WatchStream::Named(ObjectRef { key, .. }) => vec![
                query(Some(key.namespace()), ListSelector::Fields(format!("metadata.name={}", key.name()))),
                query(Some(key.namespace()), ListSelector::Get(key.name().into())),
            ],
            WatchStream::Part(LabelQuery { namespace, selector, .. })
            | WatchStream::Query(LabelQuery { namespace, selector, .. }) => {
                let namespace = Some(namespace.as_str()).filter(|namespace| !namespace.is_empty());
                let query = query(namespace, ListSelector::Labels(selector.clone()));
                Vec::from_iter(namespace.is_none_or(is_name).then_some(query))
            }
        }
    }

    fn namespaces(&self, kind: Kind) -> Vec<Option<&str>> {
        let own = Some(self.chosen.as_deref().unwrap_or(&self.of_context));
        match (kind, &self.chosen) {
            _ if !kind.api().namespaced => vec![None],
            _ if let Some(only) = self.of_backends.as_deref().filter(|only| is_name(only))
                && kind.is_listed_late() =>
            {
                vec![Some(only)]
            }
            // The controller may run outside the chosen namespace.
            (Kind::Deployment | Kind::Lease, _) => {
                [None, Some(CONTROLLER_NAMESPACE), own].into_iter().dedup().collect()
            }
            // So may the Gateway that its routes name.
            (
                Kind::Gateway | Kind::ListenerSet | Kind::LoadBalancerConfiguration | Kind::TargetGroupConfiguration,
                _,
            ) => vec![None, own],
            (_, Some(_)) => vec![own],
            (_, None) => vec![None, own],
        }
    }
}

impl fmt::Display for NamespaceScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.chosen {
            Some(namespace) => write!(f, "in namespace {namespace}"),
            None => write!(f, "in all namespaces or in {}", self.of_context),
        }
    }
}

/// Whether `text` is a valid object name. Names come from annotations, and must not alter a path or a selector.
pub(super) fn is_name(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 253 && text.starts_with(plain) && text.chars().all(|c| plain(c) || c == '-' || c == '.')
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ListQuery {
    pub kind: Kind,
    api: ApiInfo,
    namespace: Option<String>,
    filter: ListSelector,
}

#[derive(Clone, Debug, PartialEq)]
enum ListSelector {
    None,
    Fields(String),
    Labels(String),
    /// A get of the object with this name, instead of a list.
    Get(String),
}

impl ListSelector {
    /// The kind's default selector, which skips a cluster's busiest objects: Pods' Events and node Leases.
    fn default_for(kind: Kind) -> Self {
        match kind {
            Kind::Event => Self::Fields("involvedObject.kind=Ingress".into()),
            Kind::Lease => Self::Fields("metadata.namespace!=kube-node-lease".into()),
            _ => Self::None,
        }
    }
}

impl ListQuery {
    pub fn coverage(&self) -> Coverage {
        self.namespace.clone().map_or(Coverage::Complete, Coverage::Namespace)
    }

    /// The object's path, if the query is a get.
    pub fn single(&self) -> Option<String> {
        let ListSelector::Get(name) = &self.filter else { return None };
        Some(format!("{}/{name}", collection(self.api, self.namespace.as_deref())))
    }

    /// The path of the list of the API version's resources, which any user may read.
    pub fn discovery(&self) -> String {
        format!("/apis/{}", self.api.api_version)
    }

    pub fn first_item(&self) -> String {
        self.path(&[("limit", "1")])
    }

    pub fn page(&self, token: &str) -> String {
        // Few round trips on a large cluster, and pages of a few megabytes. An object with a pod's spec is large.
        let size = if Kind::WORKLOADS.contains(&self.kind) || self.kind == Kind::Pod { "500" } else { "1000" };
        self.path(&[("limit", size), ("continue", token)])
    }

    pub fn watch(&self, version: &str, length: Duration) -> String {
        self.path(&[
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &length.as_secs().to_string()),
        ])
    }

    fn path(&self, parameters: &[(&str, &str)]) -> String {
        let selector = match &self.filter {
            ListSelector::Fields(selector) => Some(("fieldSelector", selector.as_str())),
            ListSelector::Labels(selector) => Some(("labelSelector", selector.as_str())),
            ListSelector::None | ListSelector::Get(_) => None,
        };
        let parameters = parameters.iter().chain(&selector).filter(|(_, value)| !value.is_empty());
        let query = Serializer::new(String::new()).extend_pairs(parameters).finish();
        format!("{}?{}", collection(self.api, self.namespace.as_deref()), query)
    }
}

pub(super) fn collection(api: ApiInfo, namespace: Option<&str>) -> String {
    let root = if api.api_version.contains('/') { "apis" } else { "api" };
    match namespace {
        Some(namespace) => format!("/{root}/{}/namespaces/{namespace}/{}", api.api_version, api.plural),
        None => format!("/{root}/{}/{}", api.api_version, api.plural),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ObjectKey;

    fn paths(chosen: Option<&str>, stream: &WatchStream) -> Vec<String> {
        let queries = NamespaceScope::new(chosen, "shop").unwrap().queries(stream);
        queries.iter().map(|query| query.single().unwrap_or_else(|| query.first_item())).collect()
    }

    fn secret(name: &str) -> WatchStream {
        WatchStream::Named(ObjectRef::new(Kind::Secret, ObjectKey::new("shop", name)))
    }

    #[test]
    fn all_namespaces_fall_back_to_the_contexts() {
        let services = WatchStream::Kind(Kind::Service);
        assert_eq!(paths(None, &services), ["/api/v1/services?limit=1", "/api/v1/namespaces/shop/services?limit=1"]);
        assert_eq!(paths(Some("docs"), &services), ["/api/v1/namespaces/docs/services?limit=1"]);
    }

    #[test]
    fn the_controller_is_sought_beyond_the_chosen_namespace() {
        let found = paths(Some("docs"), &WatchStream::Kind(Kind::Deployment));
        assert_eq!(found[0], "/apis/apps/v1/deployments?limit=1");
        assert!(found[1].contains("/kube-system/") && found[2].contains("/docs/"));
    }

    #[test]
    fn a_secret_is_only_ever_asked_for_by_name() {
        let expected = [
            "/api/v1/namespaces/shop/secrets?limit=1&fieldSelector=metadata.name%3Dsso",
            "/api/v1/namespaces/shop/secrets/sso",
        ];
        assert_eq!(paths(None, &secret("sso")), expected);
        for name in ["", "..", "../pods", "a,b", "a?b", "Sso"] {
            assert_eq!(paths(None, &secret(name)), [""; 0], "{name}");
        }
    }
}
