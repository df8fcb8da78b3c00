//! `albscope snapshot`, and its file as the source of the other commands.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::*;

static DEMO: LazyLock<String> = LazyLock::new(|| albscope(&["snapshot", "--demo"]).stdout);

fn opened(args: &[&str], file: impl AsRef<[u8]>) -> Outcome {
    piped(&[&["-f", "-"], args].concat(), file)
}

#[test]
fn a_dump_and_its_snapshot_give_one_report() {
    let source = ["-f", INCIDENTS, "--at", INCIDENTS_AT];
    let mut direct = albscope(&[&["audit", "-o", "json"], &source[..]].concat()).json();
    direct["findings"].as_array_mut().unwrap().iter_mut().for_each(|finding| finding["location"] = Value::Null);
    let saved = albscope(&[&["snapshot"], &source[..]].concat()).stdout;
    assert_eq!(opened(&["audit", "-o", "json"], saved).json(), direct);
}

#[test]
fn every_command_that_reads_opens_it() {
    let report = opened(&["audit", "-o", "json"], &*DEMO).json();
    assert_eq!(find(&report["groups"], "name", "checkout")["state"], "blocked");
    assert_eq!(find(&report["loadBalancers"], "group", "tenants")["certificates"]["used"], 25);
    for (args, status, text) in [
        (&["audit", "-o", "markdown"][..], 1, "Source: demo, as of "),
        (&["route", "thumbs.example.com"], 0, "CrashLoopBackOff"),
        (&["plan"], 0, "tickets"),
        (&["wait", "docs/handbook"], 1, "finance/ledger-oidc"),
        (&["isolate", "finance/ledger", "--dry-run"], 0, "no longer blocked"),
    ] {
        let outcome = opened(args, &*DEMO);
        assert!(
            outcome.status == status && [&outcome.stdout, &outcome.stderr].iter().any(|it| it.contains(text)),
            "{args:?}: {outcome:?}"
        );
    }
    assert_eq!(opened(&["--act", "retry", "partners", "--yes"], &*DEMO).status, 2);
}

/// Never regenerate the file: it stands for those that users have kept.
#[test]
fn version_1_opens_whole() {
    let stored = read("tests/data/snapshots/version-1.json");
    let (stored, saved) = (serde_json::from_str::<Value>(&stored).unwrap(), opened(&["snapshot"], &stored).json());
    for part in ["cluster", "at", "kinds", "aws", "progress", "timeline"] {
        assert!(saved[part] == stored[part] && stored[part] != serde_json::json!([]), "{part}");
    }
    let report = opened(&["audit", "-o", "json"], stored.to_string()).json();
    for (group, state) in
        [("intranet", "blocked"), ("www/public", "blocked"), ("media", "degraded"), ("checkout", "ready")]
    {
        assert_eq!(find(&report["groups"], "name", group)["state"], state);
    }
}

#[test]
fn it_opens_as_people_pass_it_on() {
    let expected = opened(&["audit"], &*DEMO).stdout;
    let indented = format!("{:#}", serde_json::from_str::<Value>(&DEMO).unwrap()).replace('\n', "\r\n");
    let utf16 = Vec::from_iter(format!("\u{feff}{}", *DEMO).encode_utf16().flat_map(u16::to_le_bytes));
    for variant in [format!("\u{feff}{indented}").into_bytes(), utf16] {
        assert_eq!(opened(&["audit"], variant).stdout, expected);
    }
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    for (file, cause) in [
        (DEMO[..DEMO.floor_char_boundary(DEMO.len() / 2)].to_owned(), "cut short"),
        (DEMO.replacen(r#""kinds":"#, r#""kinds":7,"other":"#, 1), "damaged at line 1"),
        (DEMO.replacen(r#""schemaVersion":1"#, r#""schemaVersion":2"#, 1), "upgrade albscope"),
    ] {
        let outcome = opened(&["audit"], file);
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}
