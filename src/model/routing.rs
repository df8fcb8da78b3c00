//! The routes and target groups that one Ingress asks for.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::objects::{HttpPath, IngressBackend, PathType, PortRef, Service};
use super::settings::{self, ANNOTATIONS, AnnotationScope, Annotations, TargetSettings, syntax};
use super::{
    Action, Conditions, Field, ForwardTarget, LbcChange, LbcFlags, Lookup, ObjectKey, Origin, Patterns, Reader, Route,
    Sourced, pattern,
};

#[derive(Clone, Debug, Default)]
pub struct MemberRoutes {
    /// The valid routes, in the order in which they become rules.
    pub routes: Vec<Arc<Route>>,
    pub default: Option<Arc<Route>>,
    /// The routes with an invalid action or conditions. They answer 503, on whatever conditions could be parsed.
    pub invalid: Vec<Arc<Route>>,
    /// All routes, in the order that their rules would have if every route were valid.
    pub ordered: Vec<Arc<Route>>,
    /// Boxed, since most members have one, and a tree's first node has room for eleven.
    pub backends: BTreeMap<(ObjectKey, PortRef), Box<TargetGroupConfig>>,
    pub faults: Vec<(Field, RouteFault)>,
}

/// The target group that a member needs for one port of one Service.
#[derive(Clone, Debug)]
pub struct TargetGroupConfig {
    /// `None` where Services could not be read.
    pub service: Option<Arc<Service>>,
    /// The first field of the member that names this Service port.
    pub named_at: Field,
    /// Whether any route gives the target group a weight above zero.
    pub takes_traffic: bool,
    pub settings: TargetSettings,
    /// The id in the target group's tags, for a Gateway's route. An Ingress's follows from its names.
    pub id: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RouteFault {
    /// The backend is a `resource`, not a Service.
    NotAService,
    /// The backend's port is `use-annotation`, but there is no `actions.<name>` annotation.
    ActionMissing { name: String },
    /// The Service does not exist. `alone` says that it is the route's only target.
    ServiceMissing { service: ObjectKey, alone: bool },
    /// An Exact or Prefix path contains a wildcard.
    WildcardInPath { path: String, path_type: PathType },
    /// The hosts or paths mix wildcard values with regular expressions.
    MixedPatterns { part: &'static str },
    /// A condition has a `field` that LBC does not know, and so drops.
    ConditionIgnored { field: String },
}

impl MemberRoutes {
    /// Every route, including the default backend and invalid routes.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Route>> {
        self.routes.iter().chain(&self.default).chain(&self.invalid)
    }

    /// The target groups' Services, without duplicates.
    pub fn services(&self) -> impl Iterator<Item = &Arc<Service>> {
        self.backends.values().filter_map(|backend| backend.service.as_ref()).dedup_by(|a, b| Arc::ptr_eq(a, b))
    }
}

/// A backend's name, and its port unless it stands for an action. `None` for a resource.
type BackendKey = Option<(String, Option<PortRef>)>;

pub(super) fn backend_key(backend: &IngressBackend) -> BackendKey {
    Some((backend.service.as_ref()?.name.clone(), backend.service_port().map(|(_, port)| port)))
}

/// The part of a route that all paths with the same backend share, cached per backend.
#[derive(Clone)]
struct BackendRoute {
    route: Route,
    is_valid: bool,
    /// The faults to report again at each path that uses the backend.
    faults: Vec<RouteFault>,
}

pub(super) struct RouteBuilder<'a> {
    annotations: Annotations<'a>,
    flags: &'a LbcFlags,
    world: &'a Reader<'a>,
    /// Whether the routes go on an HTTPS listener.
    secure: bool,
    routing: MemberRoutes,
    by_backend: HashMap<BackendKey, BackendRoute>,
}

impl<'a> RouteBuilder<'a> {
    pub fn new(annotations: Annotations<'a>, flags: &'a LbcFlags, world: &'a Reader<'a>, secure: bool) -> Self {
        Self { annotations, flags, world, secure, routing: MemberRoutes::default(), by_backend: HashMap::new() }
    }

    /// Builds the routes, stopping early if the annotations exceed their size limit.
    pub fn build(mut self) -> MemberRoutes {
        let spec = &self.annotations.ingress().spec;
        for (rule_index, rule) in spec.rules.iter().enumerate() {
            let mut paths: Vec<_> = rule.http.iter().flat_map(|http| &http.paths).enumerate().collect();
            if self.flags.has(LbcChange::SortsPaths) {
                paths.sort_by_key(|(_, path)| {
                    let length = if path.path_type == PathType::Prefix { path.path.len() } else { 0 };
                    (path.path_type, std::cmp::Reverse(length))
                });
            }
            for (path_index, path) in paths {
                self.annotations.count(rule.host.len() + path.path.len());
                if self.annotations.is_past_limit() {
                    return self.routing;
                }
                self.add_path(&rule.host, path, rule_index, path_index);
            }
        }
        if let Some(backend) = &spec.default_backend {
            let field = Field::At("spec.defaultBackend");
            let (route, valid) = self.route(backend, field.clone(), &field);
            let route = Arc::new(Route { conditions: Conditions::default(), ..route });
            self.routing.ordered.push(route.clone());
            if valid { self.routing.default = Some(route) } else { self.routing.invalid.push(route) }
        }
        self.routing
    }

    fn add_path(&mut self, host: &str, path: &HttpPath, rule: usize, index: usize) {
        let field = Field::Path { rule, path: index };
        let (mut route, mut valid) = self.route(&path.backend, field.clone(), &Field::Backend { rule, path: index });

        with_path(&mut route.conditions, self.annotations, host, path);
        let Conditions { hosts, paths, .. } = &route.conditions;
        if path.path_type != PathType::ImplementationSpecific && pattern::has_wildcard(&path.path) {
            self.fault(&field, RouteFault::WildcardInPath { path: path.path.clone(), path_type: path.path_type });
            valid = false;
        }
        for (part, patterns) in [("host", hosts), ("path", paths)] {
            if !patterns.values.is_empty() && !patterns.regexes.is_empty() {
                self.fault(&Field::alb(format!("conditions.{}", route.backend)), RouteFault::MixedPatterns { part });
                valid = false;
            }
        }
        let route = Arc::new(route);
        self.routing.ordered.push(route.clone());
        if valid { &mut self.routing.routes } else { &mut self.routing.invalid }.push(route);
    }

    /// Returns a backend's route, with only the conditions from its annotation, and whether the route is valid.
    fn route(&mut self, backend: &IngressBackend, field: Field, backend_field: &Field) -> (Route, bool) {
        let key = backend_key(backend);
        if let Some(BackendRoute { route, is_valid, faults }) = self.by_backend.get(&key).cloned() {
            // A cache hit counts towards the size limit as if the backend's annotations were read again.
            for family in ANNOTATIONS.iter().filter(|annotation| annotation.scope == AnnotationScope::Backend) {
                self.annotations.text(format!("{}.{}", family.stem(), route.backend));
            }
            faults.into_iter().for_each(|fault| self.fault(backend_field, fault));
            return (Route { field, ..route }, is_valid);
        }
        let earlier_faults = self.routing.faults.len();
        let (route, is_valid) = self.read_route(backend, field, backend_field);
        let at_backend = self.routing.faults[earlier_faults..].iter().filter(|(field, _)| field == backend_field);
        let faults = at_backend.map(|(_, fault)| fault.clone()).collect();
        self.by_backend.insert(key, BackendRoute { route: route.clone(), is_valid, faults });
        (route, is_valid)
    }

    fn read_route(&mut self, backend: &IngressBackend, field: Field, backend_field: &Field) -> (Route, bool) {
        let a = self.annotations;
        let name = backend.service.as_ref().map(|service| service.name.clone()).unwrap_or_default();
        let conditions = format!("conditions.{name}");
        let is_set = a.ingress().metadata.alb_annotation(&conditions).is_some();
        let conditions = is_set.then(|| a.parsed_by_version(conditions, settings::read_conditions));
        let transforms = a.text(format!("transforms.{name}")).map(|it| a.check(Some(it), settings::read_transforms));
        let action = self.action(backend, backend_field);
        let valid = action.is_some() && !matches!(conditions, Some(None)) && !matches!(transforms, Some(None));

        let conditions = conditions.flatten().map(|list| {
            for field in list.value.ignored {
                self.fault(&list.origin.field, RouteFault::ConditionIgnored { field });
            }
            list.value.conditions
        });
        let action = action.unwrap_or_else(|| Action::plain_text("503", None));
        let sole_service = match action.targets() {
            [only] => self.backend(&only.target).and_then(|backend| backend.service.as_deref()),
            _ => None,
        };
        let route = Route {
            member: a.ingress().key().clone(),
            field,
            backend: name,
            conditions: conditions.unwrap_or_default(),
            transforms: transforms.flatten().map(|it| it.value).unwrap_or_default(),
            auth: settings::read_auth(a.under(sole_service), self.secure).map(Arc::new),
            action,
            backend_ids: Arc::default(),
        };
        (route, valid)
    }

    fn action(&mut self, backend: &IngressBackend, field: &Field) -> Option<Action> {
        let Some(service) = &backend.service else {
            self.fault(field, RouteFault::NotAService);
            return None;
        };
        let ingress = self.annotations.ingress().key();
        let Some((_, port)) = backend.service_port() else { return self.annotated_action(&service.name, field) };
        let action = Action::forward_to(ForwardTarget::Service { service: ingress.sibling(&service.name), port });
        self.with_services(action, field)
    }

    fn annotated_action(&mut self, name: &str, field: &Field) -> Option<Action> {
        let of_rollout = || {
            let value = self.annotations.ingress().manifest.rollout_actions.get(name)?.as_str();
            Some(Sourced { value, origin: Origin::member(self.annotations.ingress().key(), field.clone()) })
        };
        let Some(text) = self.annotations.text(format!("actions.{name}")).or_else(of_rollout) else {
            self.fault(field, RouteFault::ActionMissing { name: name.to_owned() });
            let answer = || Action::plain_text("503", Some("Backend action does not exist"));
            return self.flags.tolerate_missing_action.then(answer);
        };
        let ingress = self.annotations.ingress().key();
        let action =
            self.annotations.check(Some(text), |text| settings::read_action(text, ingress, self.flags.version))?;
        let Origin { field, .. } = action.origin;
        self.with_services(action.value, &field)
    }

    /// Looks up the Services that an action forwards to, and makes each a target group.
    fn with_services(&mut self, action: Action, field: &Field) -> Option<Action> {
        let alone = action.targets().len() == 1;
        let mut complete = true;
        for each in action.targets() {
            let ForwardTarget::Service { service: key, port } = &each.target else { continue };
            let service = match self.world.require::<Service>(key) {
                Lookup::Missing => {
                    self.fault(field, RouteFault::ServiceMissing { service: key.clone(), alone });
                    complete = false;
                    continue;
                }
                lookup => lookup.found(),
            };
            let backend = self.routing.backends.entry((key.clone(), port.clone())).or_insert_with(|| {
                Box::new(TargetGroupConfig {
                    service: service.cloned(),
                    named_at: field.clone(),
                    takes_traffic: false,
                    id: None,
                    settings: TargetSettings::read(self.annotations, service.map(|it| &**it), port, self.flags),
                })
            });
            backend.takes_traffic |= each.weight != Some(0);
        }
        let answer = || Action::plain_text("503", Some("Backend service does not exist"));
        if complete { Some(action) } else { (alone && self.flags.tolerate_missing_service).then(answer) }
    }

    fn backend(&self, target: &ForwardTarget) -> Option<&TargetGroupConfig> {
        let ForwardTarget::Service { service, port } = target else { return None };
        self.routing.backends.get(&(service.clone(), port.clone())).map(Box::as_ref)
    }

    fn fault(&mut self, field: &Field, fault: RouteFault) {
        self.routing.faults.push((field.clone(), fault));
    }
}

/// Adds a rule's own host and path to the conditions from its annotation.
pub(super) fn with_path(conditions: &mut Conditions, annotations: Annotations<'_>, host: &str, path: &HttpPath) {
    let Conditions { hosts, paths, others } = conditions;
    if !host.is_empty() {
        hosts.values.reserve_exact(1);
        hosts.values.insert(0, host.to_owned());
    }
    let annotated = std::mem::replace(paths, path_patterns(annotations, path));
    paths.extend(annotated);
    if hosts.is_empty() && paths.is_empty() && others.is_empty() {
        paths.values.push("/*".into());
    }
}

fn path_patterns(annotations: Annotations<'_>, HttpPath { path, path_type, .. }: &HttpPath) -> Patterns {
    let is_regex = || annotations.parsed("use-regex-path-match", syntax::boolean).is_some_and(|it| it.value);
    let values = match path_type {
        _ if path.is_empty() => Vec::new(),
        PathType::Prefix if path == "/" => vec!["/*".into()],
        PathType::Prefix => {
            let stem = path.strip_suffix('/').unwrap_or(path);
            vec![stem.to_owned(), format!("{stem}/*")]
        }
        // The Ingress API requires a leading slash, which is not part of the regular expression.
        PathType::ImplementationSpecific if is_regex() => {
            return Patterns { values: Vec::new(), regexes: vec![path.chars().skip(1).collect()] };
        }
        PathType::Exact | PathType::ImplementationSpecific => vec![path.clone()],
    };
    Patterns { values, regexes: Vec::new() }
}
