//! Where files come from, and what happens when they are bad.

use std::fs;

use serde_json::json;

use crate::support::*;

const MARKER: &str = "731942650";

#[test]
fn encodings_and_line_endings_make_no_difference() {
    let plain = read(BLOCKED);
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let expected = audit("text", &plain);
    assert_eq!(expected.status, 1);
    for input in [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(audit("text", input).stdout, expected.stdout);
    }
}

#[test]
fn a_malformed_document_fails_the_run_while_the_rest_is_audited() {
    let input = format!("kind: Service\nmetadata: name: x\n---\n{}", read(BLOCKED));
    for format in FORMATS {
        let outcome = audit(format, &input);
        assert!(outcome.status == 2 && outcome.stdout.contains("oidc-secret-missing"), "{outcome:?}");
        assert!(outcome.stderr.starts_with("error: <stdin>:2: invalid YAML"), "{outcome:?}");
    }
    assert_eq!(audit("json", &input).json()["inputErrors"][0]["line"], 2);
    assert_eq!(audit("sarif", &input).json()["runs"][0]["invocations"][0]["executionSuccessful"], false);
    assert_eq!(piped(&["route", "-f", "-", "https://ledger.example.com"], &input).status, 2);
}

#[test]
fn empty_input_is_ordinary() {
    for input in ["", "---\n# nothing\n---\n", "apiVersion: v1\nkind: List\nitems: []\n"] {
        let outcome = audit("text", input);
        assert!(outcome.status == 0 && outcome.stdout.contains("No Ingresses found"), "{outcome:?}");
        assert!(audit("json", input).stderr.starts_with("warning: the input holds no Ingress"));
    }
}

#[test]
fn what_is_no_manifest_never_passes() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    fs::create_dir(path("empty")).unwrap();
    fs::write(path("binary"), [0x1f, 0x8b, 0, 0xff]).unwrap();
    fs::write(path("values.yaml"), "replicas: 2").unwrap();
    fs::File::create(path("huge")).unwrap().set_len(600 << 20).unwrap();
    let causes = [
        ("absent", "cannot be read"),
        ("empty", "holds no .yaml"),
        ("binary", "not UTF-8"),
        ("values.yaml", "no `kind`"),
        ("huge", "limit of 512 MiB"),
    ];
    for (name, cause) in causes {
        let outcome = albscope(&["audit", "-f", &path(name)]);
        assert!(outcome.status == 2 && outcome.stderr.contains(name) && outcome.stderr.contains(cause), "{outcome:?}");
    }
}

#[test]
fn a_folder_is_read_to_the_bottom_and_its_other_files_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.yaml", read(HEALTHY)),
        ("deep/er/b.YML", read(BLOCKED)),
        ("Chart.yaml", "apiVersion: v2\nname: shop".into()),
        ("README.md", "a: b: c".into()),
        (".git/x.yaml", "a: b: c".into()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    let outcome = albscope(&["audit", "--complete", "-o", "json", "-f", folder.path().to_str().unwrap()]);
    assert_eq!((outcome.status, each(&outcome.json()["groups"]).count()), (1, 2), "{outcome:?}");
}

#[test]
fn objects_without_a_namespace_get_the_chosen_one() {
    let ingress =
        "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: web}\nspec: {ingressClassName: alb}";
    let group = |flags: &[&str]| {
        piped(&[&["audit", "-f", "-", "-o", "json"], flags].concat(), ingress).json()["groups"][0]["name"].take()
    };
    assert_eq!([group(&[]), group(&["-n", "shop"])], ["default/web", "shop/web"]);
}

#[test]
fn a_secrets_value_appears_in_no_output() {
    let head = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: ledger-sso\n  namespace: finance\n";
    let tails = [
        "  annotations: {copy: 'VALUE'}\nstringData:\n  wrongKey: VALUE",
        "  annotations: {copy: VALUE}",
        "  creationTimestamp: 'VALUE'",
        "stringData: x VALUE",
        "stringData: VALUE",
        "stringData:\n  clientID: \"VALUE",
        "stringData:\n  clientID: *VALUE",
        "stringData:\n  clientID: !x!VALUE a",
        "stringData:\n  clientID: VALUE: x",
        "stringData:\n  clientID: VALUE\napiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: x}",
    ];
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": MARKER}});
    let ingress = json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "i",
        "annotations": {"alb.ingress.kubernetes.io/scheme": "public"}}, "spec": {"ingressClassName": "alb"}});
    let one_line = json!({"kind": "List", "items": [secret, ingress, secret]}).to_string();

    let secrets = tails.map(|tail| format!("{head}{}", tail.replace("VALUE", MARKER)));
    for extra in secrets.iter().chain([&one_line]) {
        for format in FORMATS {
            let outcome = audit(format, format!("{}---\n{extra}", read(BLOCKED)));
            assert!(outcome.status != 0 && !format!("{outcome:?}").contains(MARKER), "{extra}: {outcome:?}");
        }
    }
}

#[test]
fn what_an_unseen_class_or_sibling_may_settle_blocks_only_complete_files() {
    let judge = |code, annotations: &str, flags: &[&str]| {
        let input = format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: web}}\nspec: {{ports: [{{port: 80}}]}}\n---\n\
             apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {{name: web, annotations: {{{annotations}}}}}\n\
             spec: {{ingressClassName: alb, defaultBackend: {{service: {{name: web, port: {{number: 80}}}}}}}}\n"
        );
        let flags = [&["audit", "-f", "-", "-o", "json"], flags].concat();
        let class = "---\napiVersion: networking.k8s.io/v1\nkind: IngressClass\nmetadata: {name: alb}\n\
                     spec: {controller: ingress.k8s.aws/alb}";
        let report = piped(&flags, if flags.contains(&"--complete") { input + class } else { input }).json();
        find(&report["findings"], "code", code)["severity"].clone()
    };
    let redirect = "alb.ingress.kubernetes.io/group.name: edge, alb.ingress.kubernetes.io/ssl-redirect: '443'";
    for (code, annotations) in [("node-port-missing", ""), ("ssl-redirect-no-listener", redirect)] {
        assert_eq!([judge(code, annotations, &[]), judge(code, annotations, &["--complete"])], ["warning", "error"]);
    }
    assert_eq!(judge("node-port-missing", "alb.ingress.kubernetes.io/target-type: instance", &[]), "error");
}
