//! `albscope iam-policy`.

use std::io::{self, Write};

use serde::Serialize;

use crate::aws::{Purpose, iam_actions};

/// A struct and not `json!`, to keep the fields in their customary order.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Policy {
    version: &'static str,
    statement: [Statement; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Statement {
    sid: &'static str,
    effect: &'static str,
    action: Vec<&'static str>,
    resource: &'static str,
}

pub fn write(out: &mut impl Write) -> io::Result<()> {
    let action = iam_actions(Purpose::Observe).into_iter().collect();
    let statement = Statement { sid: "AlbscopeObserve", effect: "Allow", action, resource: "*" };
    serde_json::to_writer_pretty(&mut *out, &Policy { version: "2012-10-17", statement: [statement] })?;
    writeln!(out)
}
