//! A count of the steps in the loops that could grow quadratically, so that tests need no clock.

#[cfg(test)]
thread_local!(static STEPS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });

/// Does nothing outside tests.
#[inline]
pub fn step() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}

/// Returns the number of steps that `work` takes. It runs in a pool of one thread, so that none goes uncounted.
#[cfg(test)]
pub fn taken_by(work: impl FnOnce() + Send) -> usize {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        work();
        STEPS.get()
    })
}
