//! `plan`, `run` and `--act`, as far as they go without a cluster.

use crate::support::{HEALTHY, albscope, each};

#[test]
fn the_engine_refuses_a_partial_view_and_missing_settings() {
    let cases = [
        ("run --act", "--cluster-name and --vpc-id"),
        ("run --act --cluster-name prod --vpc-id vpc-1 -n shop", "Drop -n"),
        ("run --act --cluster-name prod --vpc-id vpc-1 --no-aws", "Drop --no-aws"),
        (&format!("run --act -f {HEALTHY}"), "-f hides"),
        (&format!("plan -f {HEALTHY}"), "Drop -f"),
        ("plan -n shop", "Drop -n"),
        ("plan --act", "never writes"),
        ("plan --vpc-id subnet-1", "such as vpc-"),
        ("run --backoff 5s", "such as 0.5,5,30"),
        ("run --lease-duration 1s", "from 5s"),
        ("run", "no kubeconfig"),
    ];
    for (line, complaint) in cases {
        let outcome = albscope(&Vec::from_iter(line.split(' ')));
        assert!(outcome.status == 2 && outcome.stderr.contains(complaint), "{line}: {outcome:?}");
    }
}

#[test]
fn the_demo_is_planned_with_the_settings_on_its_lease() {
    let plan = albscope(&["plan", "--demo", "-o", "json"]);
    assert_eq!(plan.status, 0, "{plan:?}");
    let json = plan.json();
    let mut steps = each(&json["groups"]).flat_map(|group| each(&group["steps"]));
    assert!(steps.any(|step| step.as_str().unwrap().starts_with("create stack albscope-")), "{json:#}");
    assert!(each(&json["groups"]).any(|group| group["heldBack"][0]["why"].is_string()), "{json:#}");
}
