//! Removes temporary files when the process is interrupted, or lets a command end itself.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Whether the next signal only sets [`IS_INTERRUPTED`].
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// On SIGINT or SIGTERM, discards uncommitted outputs. The process then dies of that signal, so
/// that a calling shell script stops too.
#[cfg(unix)]
pub fn install_handler() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    use signal_hook::low_level::emulate_default_handler;

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let handle_signals = move || {
        for signal in &mut signals {
            if IS_DEFERRED.swap(false, SeqCst) {
                IS_INTERRUPTED.store(true, SeqCst);
            } else {
                iq_io::AtomicFile::discard_all(|| drop(emulate_default_handler(signal)));
            }
        }
    };
    std::thread::Builder::new().spawn(handle_signals).map(drop)
}

/// Makes the first signal set the returned flag, and leave the process running. A second ends it.
pub fn defer_interrupt() -> &'static AtomicBool {
    IS_DEFERRED.store(true, SeqCst);
    &IS_INTERRUPTED
}
