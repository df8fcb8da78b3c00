//! One region of a simulated AWS account.

pub mod names;
mod reads;
mod state;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use self::state::*;

/// A handle on the account. Its clones share one state.
#[derive(Clone, Default)]
pub struct SimAws(Arc<Mutex<Account>>);

impl SimAws {
    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
