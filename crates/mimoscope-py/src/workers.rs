//! Runs work on Rust's threads while the calling thread, without the GIL, watches for Ctrl-C.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::to_exception;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// The number of worker threads; `None` for one per core.
pub type Threads = Option<NonZeroUsize>;

/// Python code that a worker needs run on the calling thread.
pub type Callback = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// What a worker has of its caller.
pub struct Caller {
    /// Set once the caller has an exception to raise, after which the work should end.
    pub is_cancelled: Arc<AtomicBool>,
    /// The caller waits until every clone of this is dropped.
    pub callbacks: Sender<Callback>,
}

impl Caller {
    pub fn check_cancelled(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.is_cancelled.load(Ordering::Relaxed), "cancelled");
        Ok(())
    }
}

/// A pool, and the process that owns its threads: a forked child has none of them.
#[derive(Default)]
struct PoolCache(Option<(u32, Arc<ThreadPool>)>);

/// The default pool.
static SHARED_POOL: Mutex<PoolCache> = Mutex::new(PoolCache(None));

thread_local! {
    /// The pool of this thread's last call with a thread count. Its workers keep their FFT plans
    /// and buffers for the next.
    static PRIVATE_POOL: RefCell<PoolCache> = RefCell::default();
}

/// Runs `work`, which may borrow arrays, and so must end soon after it is cancelled.
pub fn run_cancellable<T: Send>(
    py: Python<'_>,
    threads: Threads,
    work: impl FnOnce(&Caller) -> anyhow::Result<T> + Send,
) -> PyResult<T> {
    let mut work = Some(work);
    let mut result = None;
    run_erased(py, threads, &mut |caller| result = work.take().map(|work| work(caller)))?;
    result.expect("the pool runs its job").map_err(to_exception)
}

fn run_erased(
    py: Python<'_>,
    threads: Threads,
    work: &mut (dyn FnMut(&Caller) + Send),
) -> PyResult<()> {
    let (pool, (callbacks, requests)) = (select_pool(threads)?, mpsc::channel());
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let caller = Caller { is_cancelled: is_cancelled.clone(), callbacks };
    py.detach(|| {
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| work(&caller));
            serve_callbacks(requests).inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))
        })
    })
}

/// Runs `work` that cannot be cancelled. Ctrl-C leaves it to finish in the background.
pub fn run_abandonable<T: Send + 'static>(
    py: Python<'_>,
    threads: Threads,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (pool, (callbacks, requests)) = (select_pool(threads)?, mpsc::channel());
    let worker = std::thread::Builder::new().spawn(move || {
        let _held_until_the_end: Sender<Callback> = callbacks;
        pool.install(work)
    })?;
    // Later calls must not queue behind abandoned work.
    py.detach(|| serve_callbacks(requests)).inspect_err(|_| {
        *lock_shared_pool() = PoolCache::default();
        PRIVATE_POOL.take();
    })?;
    let result = worker.join().map_err(|_| PyRuntimeError::new_err("a backend panicked"))?;
    result.map_err(to_exception)
}

/// Returns when every sender is dropped, or at the first exception of a callback or signal handler.
fn serve_callbacks(requests: Receiver<Callback>) -> PyResult<()> {
    loop {
        match requests.recv_timeout(SIGNAL_CHECK_INTERVAL) {
            Ok(callback) => Python::attach(|py| py.check_signals().and_then(|()| callback(py)))?,
            Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn select_pool(threads: Threads) -> PyResult<Arc<ThreadPool>> {
    match threads {
        None => lock_shared_pool().get_or_build(threads),
        Some(_) => PRIVATE_POOL.with_borrow_mut(|cache| cache.get_or_build(threads)),
    }
}

impl PoolCache {
    fn get_or_build(&mut self, threads: Threads) -> PyResult<Arc<ThreadPool>> {
        self.forget_inherited_pool();
        if let Some((_, pool)) = &self.0
            && threads.is_none_or(|count| count.get() == pool.current_num_threads())
        {
            return Ok(pool.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get));
        let pool = Arc::new(builder.build().map_err(to_exception)?);
        self.0 = Some((std::process::id(), pool.clone()));
        Ok(pool)
    }

    /// Dropping the parent's pool would take locks that its threads may have held at the fork.
    fn forget_inherited_pool(&mut self) {
        std::mem::forget(self.0.take_if(|(process, _)| *process != std::process::id()));
    }
}

impl Drop for PoolCache {
    fn drop(&mut self) {
        self.forget_inherited_pool();
    }
}

fn lock_shared_pool() -> MutexGuard<'static, PoolCache> {
    SHARED_POOL.lock().unwrap_or_else(PoisonError::into_inner)
}
