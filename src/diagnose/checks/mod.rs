//! The checks, a file per family.

use super::Code;

pub(super) const FAMILIES: &[&[Code]] = &[];
