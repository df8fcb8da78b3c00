use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::model::objects::{Ingress, Resource};
use crate::model::{Coverage, CoverageGap, Field, Kind, Object, Observation, Origin};

const MARKER: &str = "hunter2";

fn ingress(name: &str) -> String {
    format!("apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata:\n  name: {name}\n")
}

fn ingress_json(name: &str) -> serde_json::Value {
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}})
}

/// A List as kubectl writes it, with the kind last.
fn list(items: &[&str]) -> String {
    let item = |item: &&str| format!("- {}\n", item.trim_end().replace('\n', "\n  "));
    format!("apiVersion: v1\nitems:\n{}kind: List\n", items.iter().map(item).join(""))
}

/// The names of the objects, and the lines of the problems.
fn outcome(text: &str) -> (String, Vec<usize>) {
    let manifests = parse("in", text);
    let names = manifests.objects.keys().map(|object| object.key.name()).join(" ");
    (names, manifests.problems.iter().filter_map(|problem| problem.line).collect())
}

fn only_ingress(text: &str) -> Arc<Ingress> {
    let manifests = parse("in", text);
    assert_eq!(manifests.problems, []);
    manifests.objects.values().filter_map(|entry| Ingress::of(&entry.object)).exactly_one().ok().unwrap().clone()
}

fn only_problem(text: &str) -> String {
    parse("in", text).problems.into_iter().exactly_one().unwrap().to_string()
}

fn locate(text: &str, name: &str, field: Field) -> (usize, String) {
    let origin = Origin::member(&format!("default/{name}").parse().unwrap(), field);
    let location = parse("in", text).locate([&origin]).remove(&origin).unwrap();
    (location.line, location.excerpt.unwrap().text)
}

#[test]
fn every_layout_gives_the_same_objects() {
    let (a, b, a_json, b_json) = (ingress("a"), ingress("b"), ingress_json("a"), ingress_json("b"));
    let json_list = json!({"apiVersion": "v1", "kind": "List", "items": [a_json, b_json]});
    let typed = "apiVersion: networking.k8s.io/v1\nkind: IngressList\nitems:\n  - metadata: {name: a}\n  - metadata:\n      name: b";
    let helm = format!("---\n# Source: c/templates/a.yaml\n{a}---\n# Source: c/templates/b.yaml\n{b}");
    let layouts = [
        format!("---\n# nothing\n---\n{a}--- # next\n\n{b}...\n---\nnull\n---"),
        format!("%YAML 1.1\n---\n{a}...\n{b}"),
        format!("\u{feff}{a}\u{feff}---\n{b}").replace('\n', "\r\n"),
        format!("{a_json}{b_json:#}\n# the end"),
        format!("{a_json}\n---\n{b}"),
        format!("[{a_json}, {b_json}]"),
        format!("{json_list}"),
        format!("{json_list:#}").replace("  ", "\t"),
        format!("{{kind: List, items: [{a_json}, {b_json},]}}"),
        list(&[&a, &b]),
        list(&[&a, &list(&[&b])]),
        list(&[&format!("&a\n{a}"), "<<: *a\nmetadata: {name: b}"]),
        typed.to_owned(),
        format!("Pulled: example.com/c:1\nDigest: sha256:0\n{helm}"),
        format!("NAME: c\nLAST DEPLOYED: Mon Jan  5\nHOOKS:\nMANIFEST:\n{helm}\nNOTES:\n1. Run: this: [\n"),
        helm,
    ];
    for text in layouts {
        assert_eq!(outcome(&text), ("a b".into(), vec![]), "{text}");
    }
}

#[test]
fn a_malformed_part_costs_only_itself() {
    let (a, b, a_json, b_json) = (ingress("a"), ingress("b"), ingress_json("a"), ingress_json("b"));
    let pretty = format!("{:#}", json!({"apiVersion": "v1", "kind": "List", "items": [a_json, {"x": 0}, b_json]}));
    let cases = [
        (format!("{a}---\nkey: \"open\n---\n{b}"), 6),
        (format!("{a}---\njust words\n---\n{b}"), 6),
        (format!("{a}---\n{}spec: [1]\n---\n{b}", ingress("c")), 10),
        (list(&[&a, "key: a: b", &b]), 7),
        (list(&[&a, "metadata: {name: c}", &b]), 7),
        (list(&[&a, &b]).replace("kind: List\n", ""), 10),
        (format!("{a_json}\n{{\"kind\": \"Ingress\"\n{b_json}\n"), 2),
        (pretty.replace("\"x\": 0", "\"x\": \"0\" \"y\""), 12),
    ];
    for (text, line) in cases {
        assert_eq!(outcome(&text), ("a b".into(), vec![line]), "{text}");
    }
}

#[test]
fn kinds_of_other_apis_are_passed_over() {
    let others = [
        ("serving.knative.dev/v1", "Service"),
        ("example.com/v1", "IngressClassParams"),
        ("config.openshift.io/v1", "Ingress"),
        ("example.com/v1", "AllowList"),
        ("v1", "ConfigMap"),
    ];
    for (api, kind) in others {
        let text = format!("apiVersion: {api}\nkind: {kind}\nmetadata: {{name: x}}\nspec: 3\nitems:\n- word\n");
        assert_eq!(outcome(&text), (String::new(), vec![]), "{text}");
    }
}

#[test]
fn what_the_server_would_refuse_is_explained() {
    let a = ingress("a");
    let cases = [
        (a.replace("networking.k8s.io/v1", "v1"), "it needs apiVersion networking.k8s.io/v1"),
        (a.replace("Ingress", "ingress"), "write Ingress"),
        (a.replace("Ingress", "Ingres"), "no such kind; write Ingress"),
        (a.replace("Ingress", "Ingress."), "no such kind; write Ingress"),
        (a.replace("Ingress", "Ｉｎｇｒｅｓｓ"), "plain letters"),
        (a.replace("name: a", "labels: {}"), "metadata.name is missing"),
        (format!("{a}{a}"), "in:6: a second `kind`"),
        (format!("{a}  annotations:\n    x/order: 10"), "in:6: Ingress default/a: metadata.annotations[x/order]: "),
        (format!("{a}  annotations:\n    x/on: yes"), "found a boolean; put the value in quotes"),
        (format!("{a}spec:\n  defaultBackend: {{serviceName: s}}"), "in:6: Ingress default/a: spec.defaultBackend"),
        (ingress("{{ .Release.Name }}"), "helm template"),
        (format!("```yaml\n{a}```"), "code fence"),
        (a.replace("kind: ", "kind:\u{a0}"), "no-break space"),
    ];
    for (text, expected) in cases {
        let problem = only_problem(&text);
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn merges_yield_to_written_keys_and_nulls_vanish() {
    let shared = "x: &x {a: x, b: x, c: x}\ny: &y {c: y2, d: y2}\n";
    let own = "  annotations:\n    a: first\n    <<: [*x, *y]\n    a: own\n    b: ~\nspec:\n  tls:\n  rules: [null]";
    let found = only_ingress(&format!("{shared}{}{own}", ingress("a")));
    assert_eq!(json!(found.metadata.annotations), json!({"a": "own", "c": "x", "d": "y2"}));
    assert_eq!(found.spec, Default::default());
}

#[test]
fn json_strings_arrive_unchanged() {
    let value = "a\u{7f}\u{85}\u{9b}\u{feff}\u{ffff}\u{2028} \t\n\\/😀";
    let mut object = ingress_json("a");
    object["metadata"]["annotations"] = json!({"k": value});
    assert_eq!(only_ingress(&object.to_string()).metadata.annotation("k"), Some(value));
}

#[test]
fn a_later_duplicate_wins() {
    let found = only_ingress(&format!("{0}---\n{0}  namespace: default\n  uid: later", ingress("a")));
    assert_eq!((found.key().as_str(), found.metadata.uid.as_deref()), ("default/a", Some("later")));
}

#[test]
fn limits_are_named() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))).join("");
    assert!(only_problem(&format!("a0: &a0 ha\n{laughs}")).contains("aliases expand beyond the limit"));
    let tower = (1..9).map(|n| format!("a{n}: &a{n} {}*a{}{}\n", "[".repeat(50), n - 1, "]".repeat(50))).join("");
    let unclosed = format!("a: {}", "[".repeat(100_000));
    let closed = format!("{}{}", "{\"a\":[".repeat(100_000), "]}".repeat(100_000));
    for text in [format!("a0: &a0 x\n{tower}"), unclosed, closed, "- ".repeat(100_000)] {
        assert!(only_problem(&text).contains("nested deeper than the limit"));
    }
    assert!(only_problem("a: &a [*a]").contains("its own anchor"));
}

#[test]
fn fields_are_found_wherever_their_object_is() {
    let b =
        format!("{}  annotations:\n    é: x\n    k: v\n\n# note\nspec:\n  rules:\n  -\n  - host: h\n", ingress("b"));
    let annotation = || Field::Annotation("k".into());
    assert_eq!(locate(&format!("{}---\n{b}", ingress("a")), "b", annotation()), (12, "k: v".into()));
    assert_eq!(locate(&list(&[&ingress("a"), &b]), "b", Field::Host { rule: 0 }), (19, "host: h".into()));
    assert_eq!(locate(&b, "b", Field::At("spec.tls")), (4, "name: b".into()));
    let anchored = list(&["kind: ConfigMap\ndata: &d {z: z}", &b.replace("é: x", "<<: *d")]);
    assert_eq!(locate(&anchored, "b", annotation()), (11, "k: v".into()));
    let one_line = json!([{"kind": "Secret", "data": {"k": MARKER}}, ingress_json("b")]).to_string();
    assert_eq!(locate(&one_line, "b", Field::At("metadata")), (1, r#""metadata":{"name":"b"}"#.into()));
}

#[test]
fn coverage_follows_what_the_files_hold() {
    let class = "apiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: nginx, namespace: stray}";
    let listed = |complete, wanted| {
        parse("in", class).observations(complete).into_iter().find_map(|observation| match observation {
            Observation::Listed { kind, coverage, objects } if kind == wanted => {
                Some((coverage, objects.iter().map(Object::key).join(" ")))
            }
            _ => None,
        })
    };
    let unchecked = Some((Coverage::Unchecked(CoverageGap::NotInFiles), String::new()));
    assert_eq!(listed(false, Kind::IngressClass), Some((Coverage::Complete, "nginx alb".into())));
    assert_eq!(listed(true, Kind::IngressClass), Some((Coverage::Complete, "nginx".into())));
    assert_eq!(listed(true, Kind::Secret), Some((Coverage::Complete, String::new())));
    assert_eq!((listed(false, Kind::Secret), listed(true, Kind::Event)), (unchecked.clone(), unchecked));
}

#[test]
fn a_malformed_object_is_unknown_rather_than_missing() {
    let observations = parse("in", "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec: 3").observations(true);
    assert!(matches!(observations.last(), Some(Observation::Unreadable(object, _)) if object.key.name() == "s"));
}

#[test]
fn an_overlay_keeps_what_an_apply_would() {
    let owned = "  uid: u\n  finalizers: [f]\n  creationTimestamp: 2026-01-05T10:00:00Z\nstatus: {loadBalancer: {ingress: [{ip: i}]}}\n";
    let spec = "spec: {ingressClassName: new}\n";
    let object = |text: String| Object::Ingress(only_ingress(&text));
    let manifests = parse("in", &format!("{}{spec}---\n{}", ingress("a"), ingress("c")));
    let listed = |objects| Observation::Listed { kind: Kind::Ingress, coverage: Coverage::Complete, objects };
    let overlay = |observation| manifests.overlay(observation, Timestamp::UNIX_EPOCH);

    let proposed = |text| {
        let mut object = object(text);
        object.metadata_mut().is_proposed = true;
        object
    };
    let (live, changed) = (object(ingress("a") + owned), proposed(ingress("a") + owned + spec));
    let (untouched, new) = (object(ingress("b")), proposed(ingress("c") + "  creationTimestamp: 1970-01-01T00:00:00Z"));
    assert_eq!(
        overlay(listed(vec![live.clone(), untouched.clone()])),
        listed(vec![changed.clone(), untouched, new.clone()])
    );
    assert_eq!(overlay(Observation::Changed(live)), Observation::Changed(changed));
    assert_eq!(overlay(Observation::Absent(new.reference())), Observation::Changed(new));
}

#[test]
fn an_overlay_keeps_the_annotations_that_others_wrote() {
    let object = |annotations: serde_json::Value| {
        let backend = json!({"service": {"name": "root", "port": {"name": "use-annotation"}}});
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "a", "annotations": annotations}, "spec": {"defaultBackend": backend}})
    };
    let [action, scheme, tags] =
        ["actions.root", "scheme", "tags"].map(|name| format!("alb.ingress.kubernetes.io/{name}"));
    let kept = |live| {
        let live = Observation::Changed(Object::Ingress(only_ingress(&object(live).to_string())));
        let Observation::Changed(after) =
            parse("in", &object(json!({})).to_string()).overlay(live, Timestamp::UNIX_EPOCH)
        else {
            panic!()
        };
        after.metadata().annotations.keys().cloned().collect_vec()
    };
    let mut live = json!({&action: "{}", &scheme: "internal", &tags: "a=b"});
    assert_eq!(kept(live.clone()), [action.as_str()]);
    live["kubectl.kubernetes.io/last-applied-configuration"] = object(json!({&scheme: "internal"})).to_string().into();
    assert_eq!(kept(live), [action, tags]);
}

#[test]
fn threads_keep_the_order_of_the_input() {
    let text = (0..4 * PIECES_PER_TASK).map(|n| format!("{}  uid: u{n}\n", ingress("a"))).join("---\n");
    assert_eq!(only_ingress(&text).metadata.uid, Some(format!("u{}", 4 * PIECES_PER_TASK - 1)));
}

fn samples() -> Vec<String> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": MARKER}});
    let json_list = json!({"kind": "List", "items": [secret, ingress_json("a")]});
    let secret =
        format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  labels: {{}}\nstringData:\n  k: {MARKER}\n");
    let a = format!("{}  annotations: &x\n    k: é\n  labels: *x\nspec:\n  rules:\n  - host: h\n", ingress("a"));
    vec![format!("{secret}---\n{a}"), list(&[&a, &secret]), format!("{json_list}"), format!("{json_list:#}")]
}

#[rustfmt::skip]
const FRAGMENTS: [&str; 26] = [
    "", "\n", " ", "\t", "\r", "- ", ": ", "? ", ",", "{", "}", "[", "]", "\"", "'", "\\", "#", "|",
    "&x ", "*x", "!", "<<: ", "\n---\n", "\nitems:\n", "日", "\u{feff}",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn mangled_input_neither_panics_nor_leaks(
        mut text in prop::sample::select(samples()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, prop::sample::select(&FRAGMENTS)), 1..5),
    ) {
        for (at, removed, fragment) in edits {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + removed.saturating_sub(4)), fragment);
        }
        let manifests = parse("in", &text);
        let fields = [Field::At("metadata"), Field::At("stringData"), Field::Host { rule: 0 }];
        let origins = manifests.objects.keys().cartesian_product(fields);
        let origins = origins.map(|(object, field)| Origin::new(object.kind, &object.key, field)).collect_vec();
        let locations = manifests.locate(&origins);
        prop_assert_eq!(locations.len(), origins.len());
        let shown = format!("{:?} {:?} {locations:?}", manifests.problems, manifests.observations(true));
        prop_assert!(!shown.contains(MARKER), "{}", shown);
    }
}

#[test]
fn a_node_that_cannot_be_read_is_no_problem() {
    let nodes = "{apiVersion: v1, kind: Node, metadata: {name: a}, spec: []}\n---\n{kind: Node, metadata: {name: b}}";
    assert!(super::parse("nodes", nodes).problems().is_empty());
}
