//! Joins what was read from AWS to the groups.

mod bearings;
mod estate;
mod report;
mod unchecked;
mod wishes;

pub(super) use self::bearings::{Bearings, Trust};
pub(super) use self::estate::{Alb, Estate, Footprint};
pub(super) use self::report::{Ledger, stack_report};
pub(super) use self::wishes::Wish;
