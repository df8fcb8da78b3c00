//! `albscope run`: the driver without a screen.

use anyhow::{Context, anyhow, ensure};

use super::args::SourceArgs;
use super::driver::{Aim, Driver, Input};
use super::logging;
use crate::ui::stop_signal;

pub async fn run(source: &SourceArgs) -> anyhow::Result<()> {
    if source.engine.act {
        source.check_whole_view().map_err(anyhow::Error::msg)?;
        ensure!(
            source.demo || (source.aws.cluster_name.is_some() && source.engine.vpc_id.is_some()),
            "reconciling needs --cluster-name and --vpc-id\nThe name tags all that is made in AWS, and the ALBs go into the VPC."
        );
    }
    ensure!(source.files.is_empty(), "run follows a live cluster; drop -f, or use `albscope audit -f`");
    let mut stop = std::pin::pin!(stop_signal().context("cannot listen for signals")?);
    logging::init_headless()?;
    let input = tokio::select! {
        input = Input::checked(source) => input?,
        () = &mut stop => return Ok(()),
    };
    let (mut driver, _feed) = Driver::new(input, source, if source.engine.act { Aim::Reconcile } else { Aim::Watch });
    let outcome = loop {
        driver.turn().await;
        if let Some(why) = driver.engine().refusal().filter(|_| source.engine.act) {
            break Err(anyhow!("{why}"));
        }
        tokio::select! {
            biased;
            () = &mut stop => break Ok(()),
            () = driver.changed() => {}
        }
    };
    tracing::info!("stopping");
    driver.stop().await;
    outcome
}
