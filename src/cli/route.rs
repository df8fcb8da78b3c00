//! `albscope route`.

use std::mem::ManuallyDrop;

use futures::FutureExt;
use futures::future::join_all;

use super::args::{RouteArgs, SourceArgs, TextOrJson};
use super::one_shot::{OneShotDiagnosis, ReadScope};
use super::{ExitStatus, block_on, output};
use crate::diagnose::hops::{Trace, TraceScope};
use crate::report::route;
use crate::runtime::resolve;

pub fn run(source: &SourceArgs, args: &RouteArgs) -> anyhow::Result<ExitStatus> {
    // The process ends next, and freeing a large cluster's objects would add a tenth to its time.
    let reading = ManuallyDrop::new(OneShotDiagnosis::take(source, ReadScope::Request(&args.url))?);
    let mut trace = reading.analyzer.trace(&args.url, TraceScope::Listening, reading.now);
    if args.resolve {
        block_on(add_dns(&mut trace).map(Ok))?;
    }
    output::print(|out| match args.output {
        TextOrJson::Text => route::text(out, &trace, &reading.snapshot, output::palette()),
        TextOrJson::Json => route::json(out, &trace, &reading.snapshot),
    })?;
    Ok(reading.report_problems())
}

async fn add_dns(trace: &mut Trace) {
    let host = trace.url.host_str().unwrap_or_default().to_owned();
    let of_host = &resolve(&host).await;
    let concerned = trace.routes.iter_mut().filter(|route| route.is_concerned);
    join_all(concerned.map(async |route| {
        let of_alb = match &route.address {
            Some(address) => resolve(address).await,
            None => Default::default(),
        };
        route.add_dns(&host, of_host, &of_alb);
    }))
    .await;
}
