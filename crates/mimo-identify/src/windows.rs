//! The windows of a capture, made long enough for every model's search.

use blind_sync::{Error, Source, Window, read_windows};
use mimo_core::Frame;

/// An NR cell sends its synchronisation signals every 20 ms; one more holds a whole block of them.
pub(crate) const MIN_WINDOW_SECONDS: f64 = 0.021;
/// However high the sample rate, a window need not have more samples than this, over all antennas.
const MAX_REQUIRED_SAMPLES: u64 = 1 << 23;

/// The windows of `source`. One that is shorter than [`MIN_WINDOW_SECONDS`], or that would leave
/// less, is joined with the next.
pub(crate) fn read_long_windows(
    source: &dyn Source,
    sample_rate: Option<f64>,
) -> impl Iterator<Item = Result<Window, Error>> + Send {
    let min_length = ((MIN_WINDOW_SECONDS * sample_rate.unwrap_or(0.0)) as u64)
        .min(MAX_REQUIRED_SAMPLES / source.antennas().max(1) as u64);
    join_short_windows(read_windows(source), source.samples(), min_length)
}

fn join_short_windows(
    mut windows: impl Iterator<Item = Result<Window, Error>> + Send,
    sample_count: u64,
    min_length: u64,
) -> impl Iterator<Item = Result<Window, Error>> + Send {
    std::iter::from_fn(move || {
        let first = windows.next()?;
        Some(first.and_then(|mut window| {
            while (window.samples.samples() as u64).min(sample_count - window.span().end)
                < min_length
                && let Some(next) = windows.next().transpose()?
            {
                let rows = window.samples.rows().zip(next.samples.rows()).flat_map(|(a, b)| [a, b]);
                let samples = rows.collect::<Vec<_>>().concat();
                window.samples = Frame::new(samples, next.samples.antennas())?;
            }
            Ok(window)
        }))
    })
}

#[cfg(test)]
mod tests {
    use mimo_core::C32;

    use super::*;

    #[test]
    fn join_short_windows_leaves_none_below_the_minimum_and_keeps_every_sample() {
        let stream = Frame::from_fn(2, 100, |antenna, t| C32::new(antenna as f32, t as f32));
        let select = |start: usize, end: usize| stream.view().window(start..end).to_frame();
        let windows = [(0, 10), (10, 30), (30, 60), (60, 90), (90, 100)]
            .map(|(start, end)| Ok(Window::new(start as u64, select(start, end))));
        let joined = join_short_windows(windows.into_iter(), 100, 20);
        let joined: Vec<_> =
            joined.flatten().map(|window| (window.start, window.samples)).collect();
        assert_eq!(joined, [(0, select(0, 30)), (30, select(30, 60)), (60, select(60, 100))]);
    }
}
