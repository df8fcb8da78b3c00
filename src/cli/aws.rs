//! Surveys of AWS as the flags ask for them.

use jiff::Timestamp;

use super::args::AwsArgs;
use super::output::Progress;
use crate::aws::{Pace, Sdk, SdkOptions, Survey};
use crate::cluster::Access;
use crate::diagnose::Analyzer;
use crate::model::aws::AwsScope;
use crate::sim::Demo;

impl AwsArgs {
    pub fn follow(&self) -> Pace {
        Pace::Follow { calls_per_second: self.aws_rate }
    }

    /// Of the account that the standard chain leads to.
    pub fn survey(&self, pace: Pace) -> Survey {
        let args = self.clone();
        Survey::new(pace, move |detected_region| {
            let Self { profile, region, cluster_name, aws_rate: calls_per_second, .. } = args.clone();
            let options = SdkOptions {
                profile: profile.clone(),
                region,
                detected_region,
                calls_per_second,
                access: Access::Observe,
            };
            async move {
                let sdk = Sdk::connect(options).await;
                let profile = profile.or_else(|| std::env::var("AWS_PROFILE").ok().filter(|name| !name.is_empty()));
                let scope = AwsScope { region: sdk.region().map(Into::into), profile, cluster_name };
                (sdk, scope)
            }
        })
    }

    pub fn demo_survey(&self, demo: &Demo, pace: Pace) -> Survey {
        let (account, cluster_name) = (demo.aws(), self.cluster_name.clone());
        Survey::new(pace, move |region| {
            std::future::ready((
                account.clone(),
                AwsScope { region, profile: None, cluster_name: cluster_name.clone() },
            ))
        })
    }
}

pub async fn read_once(survey: Survey, analyzer: &mut Analyzer, now: Timestamp) {
    let mut progress = Progress::new("Reading AWS");
    survey.read_all(analyzer, now, |done, total| progress.show(done, total)).await;
}
