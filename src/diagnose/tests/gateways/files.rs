//! What files leave unknown of a Gateway, and overlays.

use serde_json::json;

use super::super::fixtures::{SetJsonField, service};
use super::*;
use crate::diagnose::GroupState;
use crate::files;
use crate::model::{Coverage, Object, Observation};

fn partial(objects: impl IntoIterator<Item = Value>) -> Snapshot {
    from_files(&objects.into_iter().join("\n---\n"), false).snapshot(NOW)
}

#[test]
fn what_the_files_lack_is_unchecked_and_no_error() {
    let snapshot = partial([gateway(), route("a"), service("web")]);
    assert!(faults(&snapshot).iter().all(|it| !it.starts_with("error")), "{:?}", faults(&snapshot));
    assert!(snapshot.unchecked.iter().any(|it| it.detail.contains("edge/settings")), "{:?}", snapshot.unchecked);

    let alone = partial([route("a")]);
    assert!(alone.unchecked.iter().any(|it| it.what == "gateways" && it.detail.contains("edge/public")));
}

#[test]
fn files_without_gateways_get_no_word_of_them() {
    for complete in [false, true] {
        let snapshot =
            from_files(&super::super::fixtures::cluster([super::super::fixtures::ingress("a", &[])]), complete)
                .snapshot(NOW);
        assert!(!format!("{:?}", snapshot.unchecked).to_lowercase().contains("gateway"));
    }
}

#[test]
fn a_placeholder_leaves_its_object_unknown() {
    let targets =
        object(Kind::TargetGroupConfiguration, "edge/pods", json!({"defaultConfiguration": {"targetType": "${TYPE}"}}));
    let manifests = files::parse("test.yaml", &cluster([targets, route("a")]));
    let mut analyzer = Analyzer::default();
    manifests.observations(true).into_iter().for_each(|observation| analyzer.observe(observation));
    assert!(faults(&analyzer.snapshot(NOW)).iter().all(|it| !it.starts_with("error")));
    assert!(manifests.unchecked(true).iter().any(|it| it.detail.contains("TargetGroupConfiguration edge/pods")));
}

#[test]
fn each_overlays_route_is_checked_against_the_shared_gateway() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("platform.yaml", cluster([])),
        ("dev/route.yaml", with_filter(route("a"), header_filter()).to_string()),
        ("prod/route.yaml", route("a").to_string()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let manifests = files::load(&[folder.path().to_path_buf()], None);
    let mut snapshot = Snapshot::unread();
    manifests.check_every_definition(&mut snapshot, true, None, NOW);
    assert_eq!(faults(&snapshot), ["error filter-refused HTTPRoute shop/a spec.rules[0].filters[0]"]);
    let located = manifests.locate(snapshot.findings().filter_map(|it| it.origin.as_ref()));
    assert!(located.values().exactly_one().unwrap().file.ends_with("dev/route.yaml"));
}

#[test]
fn a_manifest_that_differs_only_by_defaults_is_no_pending_change() {
    let defaulted = route("a")
        .with("/spec/parentRefs/0/kind", "Gateway")
        .with("/spec/rules/0/matches", json!([{"path": {"type": "PathPrefix", "value": "/"}}]))
        .with("/spec/rules/0/backendRefs/0/weight", 1);
    let state = |manifest: Value| {
        let mut analyzer = analyzer([programmed(gateway())]);
        let objects = vec![Object::deserialize(Kind::HTTPRoute, accepted(defaulted.clone())).unwrap()];
        let live = Observation::Listed { kind: Kind::HTTPRoute, coverage: Coverage::Complete, objects };
        analyzer.observe(files::parse("test.yaml", &manifest.to_string()).overlay(live, NOW));
        public(&analyzer.snapshot(NOW)).state
    };
    assert_eq!(state(route("a")), GroupState::Ready);
    assert_eq!(state(route("a").with("/spec/rules/0/backendRefs/0/weight", 2)), GroupState::Pending);
}

#[test]
fn another_implementations_class_need_not_be_in_the_files() {
    for class in ["istio", "azure-alb-external", "eg"] {
        let other = gateway().with("/spec/gatewayClassName", class).with("/spec/infrastructure", Value::Null);
        let objects = [other, with_filter(route("a"), header_filter())];
        assert!(partial(objects.clone()).groups.is_empty() && diagnose(objects).groups.is_empty(), "{class}");
    }
}

#[test]
fn a_parent_without_its_namespace_is_a_warning_beside_its_namesake() {
    let with = |parent: Value| {
        faults(&from_files(&cluster([route("a").with("/spec/parentRefs", json!([parent]))]), false).snapshot(NOW))
    };
    assert_eq!(with(json!({"name": "public"})), ["warning route-not-attached HTTPRoute shop/a spec.parentRefs[0]"]);
    assert_eq!(with(json!({"name": "public", "namespace": "elsewhere"})), [""; 0]);
}

#[test]
fn a_dump_without_routes_needs_a_success_and_says_what_it_lacks() {
    assert_eq!(public(&diagnose([programmed(gateway())])).state, GroupState::Unknown);
    let success = event("edge/public", "SuccessfullyReconciled", "Successfully reconciled", 1, 10);
    assert!(public(&diagnose([programmed(gateway()), success])).summary.contains("could not read httproutes"));
}

#[test]
fn a_route_that_the_base_lacks_is_the_younger() {
    let newcomer = route("z").with("/metadata/name", "a").with("/spec/rules/0/backendRefs/0/name", "other");
    let mut manifests = files::parse("new.yaml", &cluster([route("z"), newcomer, service("other")]));
    manifests.follow(&files::parse("old.yaml", &cluster([route("z")])));
    let mut analyzer = Analyzer::default();
    manifests.observations(true).into_iter().for_each(|observation| analyzer.observe(observation));
    assert_eq!(faults(&analyzer.snapshot(NOW)), ["warning rule-shadowed HTTPRoute shop/a spec.rules[0]"]);
}
