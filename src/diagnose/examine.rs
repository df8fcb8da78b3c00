//! One of albscope's own groups, as its engine needs to see it.

use jiff::Timestamp;

use super::Finding;
use super::aws::{Bearings, Estate};
use super::checks::{self, Inspection};
use crate::model::{Blueprint, Controllers, Group, Reader, World};

pub struct Examination {
    pub group: Group,
    pub blueprint: Blueprint,
    /// The findings over which a member is held back.
    pub faults: Vec<Finding>,
}

impl Examination {
    /// From the cluster alone. The engine reads AWS for itself, and LBC's flags are nothing to it.
    pub(super) fn of(group: Group, world: &World, now: Timestamp) -> Self {
        let (world, controllers, bearings) = (&Reader::new(world, now), &Controllers::default(), &Bearings::default());
        let blueprint = Blueprint::of(&group, &controllers.lbc.flags, world);
        let estate = &Estate::of(&group, &blueprint, controllers, bearings, world, now);
        let mut faults = Vec::new();
        checks::class::check(&group, &[], &mut faults);
        checks::configuration(
            &Inspection { group: &group, blueprint: &blueprint, estate, controllers, world, settled: None },
            &mut faults,
        );
        faults.retain(checks::holds_back);
        Self { group, blueprint, faults }
    }
}
