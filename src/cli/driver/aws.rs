//! The survey of AWS that goes with the driver's input.

use super::Input;
use crate::aws::{Attention, Survey};
use crate::cli::args::AwsArgs;
use crate::ui::{AwsLink, Request};

pub struct AwsSide {
    pub survey: Survey,
    args: AwsArgs,
    /// The context that the flags were given for.
    first_source: String,
}

impl AwsSide {
    pub fn new(args: AwsArgs, input: &Input) -> Self {
        Self { survey: survey(&args, input), args, first_source: input.source().name }
    }

    /// The input has been replaced, and may be in another region.
    pub fn start_over(&mut self, input: &Input) {
        // Under the first cluster's name, all its ALBs would pass for another cluster's orphans.
        let cluster_name = self.args.cluster_name.clone().filter(|_| input.source().name == self.first_source);
        self.survey = survey(&AwsArgs { cluster_name, ..self.args.clone() }, input);
    }

    pub fn serve(&mut self, request: &Request) {
        match request {
            Request::Refresh => self.survey.refresh(),
            Request::Attend { group, load_balancer } => {
                self.survey.attend(Attention { group: group.clone(), load_balancer: load_balancer.clone() });
            }
            Request::TakeLease | Request::SwitchContext(_) | Request::SwitchNamespace(_) => {}
        }
    }

    pub fn link(&self) -> AwsLink {
        AwsLink {
            progress: self.survey.progress(),
            oldest: self.survey.oldest(),
            throttled: self.survey.is_throttled(),
            trouble: self.survey.trouble().map(ToString::to_string),
        }
    }
}

fn survey(args: &AwsArgs, input: &Input) -> Survey {
    match input {
        Input::Demo(demo) => args.demo_survey(demo, args.follow()),
        Input::Cluster(_) | Input::Files { .. } => args.survey(args.follow()),
    }
}
