//! Prints an action's proposal, and the possible destinations of a certificate's move.

use std::io::{self, Write};

use itertools::Itertools;

use super::Palette;
use crate::actions::moves::MoveDestination;
use crate::actions::{GitOpsPatch, Proposal};
use crate::text::{printable, shell_word};

pub fn proposal(out: &mut impl Write, proposal: &Proposal, palette: Palette) -> io::Result<()> {
    writeln!(out, "{}", palette.strong(printable(&proposal.title)))?;
    let mut section = |heading: &str, lines: &[String]| {
        if !lines.is_empty() {
            writeln!(out, "\n{}:", palette.strong(printable(heading)))?;
        }
        lines.iter().try_for_each(|line| writeln!(out, "  {}", printable(line)))
    };
    section("Writes", &proposal.edits.iter().map(ToString::to_string).collect_vec())?;
    section("For you to change at the source", &proposal.at_source.iter().flat_map(GitOpsPatch::lines).collect_vec())?;
    section("Then, without asking again", &proposal.later)?;
    for difference in &proposal.differences {
        section(&format!("In {}", difference.group), &difference.lines())?;
    }
    section("Ends", &proposal.resolved)?;
    section("Warnings", &proposal.warnings)?;
    section("Notes", &proposal.notes)?;
    writeln!(out)
}

pub fn destinations(out: &mut impl Write, all: &[MoveDestination], palette: Palette) -> io::Result<()> {
    for MoveDestination { to, label, gauges, refusal } in all {
        let label = if label == to { "" } else { label.strip_prefix(&format!("{to} ")).unwrap_or(label) };
        let flag = palette.strong(format!("--to {}", shell_word(to)));
        writeln!(out, "{}", format!("{flag}  {}", printable(label)).trim_end())?;
        let gauges = gauges.iter().map(|(what, gauge, after)| {
            let assumed = if gauge.assumed { " (assumed)" } else { "" };
            format!("{what} {} -> {after} of {}{assumed}", gauge.used, gauge.limit)
        });
        let gauges = Some(gauges.format(", ").to_string()).filter(|it| !it.is_empty());
        for line in gauges.into_iter().chain(refusal.iter().map(|why| format!("refused: {why}"))) {
            writeln!(out, "  {}", printable(&line))?;
        }
    }
    Ok(())
}
