//! The output of `albscope wait`: the readiness gates of the awaited Ingresses.

use std::collections::BTreeMap;
use std::io::{self, Write};

use itertools::Itertools;

use crate::actions::readiness::Readiness;
use crate::diagnose::Finding;
use crate::model::{Gate, GateStatus, ObjectKey};
use crate::text::{printable, some_of};

type ReadinessByIngress = BTreeMap<ObjectKey, Readiness>;

/// The last printed status of each gate, so that only changes are printed.
#[derive(Default)]
pub struct GatePrinter(BTreeMap<(ObjectKey, String), String>);

impl GatePrinter {
    /// Prints a line for each gate whose status has changed.
    pub fn print_changes(&mut self, out: &mut impl Write, all: &ReadinessByIngress) -> io::Result<()> {
        let gates = all.iter().flat_map(|(key, readiness)| readiness.gates.iter().map(move |gate| (key, gate)));
        for (key, Gate { kind, status }) in gates {
            let state = match status {
                GateStatus::Open => "ok".to_owned(),
                GateStatus::Closed { why, .. } => format!("waiting: {why}"),
                GateStatus::Waived { why, by } => format!("waived by {by}: {why}"),
                // The gate may still be checked. The final summary says so if it never was.
                GateStatus::Loading | GateStatus::Unchecked(_) => continue,
            };
            if self.0.insert((key.clone(), kind.to_string()), state.clone()).as_ref() != Some(&state) {
                writeln!(out, "{}", printable(&format!("{key}: {kind}: {state}")))?;
            }
        }
        Ok(())
    }

    /// Prints each Ingress's final readiness, with the findings behind its closed gates, and its unchecked gates.
    pub fn print_summary(out: &mut impl Write, all: &ReadinessByIngress) -> io::Result<()> {
        for (key, readiness) in all {
            let mut lines = vec![format!("{key} is {}", if readiness.is_ready() { "ready" } else { "not ready" })];
            lines.extend(readiness.gates.iter().flat_map(obstacle));
            let unchecked = readiness.gates.iter().filter_map(|gate| match &gate.status {
                GateStatus::Unchecked(why) => Some((why, gate.kind)),
                _ => None,
            });
            for (why, gates) in &unchecked.chunk_by(|(why, _)| *why) {
                lines.push(format!("  unchecked: {}: {why}", gates.map(|(_, gate)| gate).join(", ")));
            }
            lines.extend(readiness.advice.iter().filter(|_| !readiness.is_ready()).map(|it| format!("  {it}")));
            lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        }
        Ok(())
    }

    /// Lists each Ingress that is not ready, with its first closed gate.
    pub fn obstacles(all: &ReadinessByIngress) -> String {
        some_of(all.iter().filter_map(|(key, readiness)| {
            let Gate { kind, status } = readiness.obstacle()?;
            Some(match status {
                GateStatus::Closed { finding: Some(finding), .. } => format!("{key} at gate {kind} ({})", finding.code),
                _ => format!("{key} at gate {kind}"),
            })
        }))
    }
}

fn obstacle(Gate { kind, status }: &Gate<Finding>) -> Vec<String> {
    let hardness = if kind.is_soft() { "soft" } else { "hard" };
    match status {
        GateStatus::Closed { why, finding } => {
            let cause = finding.iter().flat_map(|cause| {
                let fix = format!("    fix: {}", cause.fix_and_action()).replace('\n', "\n         ");
                let lines = fix.lines().map(String::from).collect_vec();
                [format!("    {}: {}", cause.code, cause.headline())].into_iter().chain(lines)
            });
            [format!("  {hardness} gate {kind}: {why}")].into_iter().chain(cause).collect()
        }
        GateStatus::Loading => vec![format!("  {hardness} gate {kind}: not read yet")],
        GateStatus::Open | GateStatus::Waived { .. } | GateStatus::Unchecked(_) => Vec::new(),
    }
}
