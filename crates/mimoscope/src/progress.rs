//! The progress bar that every long command shows.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of `total` steps on standard error: hidden unless that is a terminal, cleared when dropped.
pub fn create_bar(label: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {eta:>4} left")
        .expect("the template is valid");
    ProgressBar::new(total)
        .with_style(style)
        .with_message(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
