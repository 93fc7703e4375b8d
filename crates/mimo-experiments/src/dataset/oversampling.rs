//! Detects oversampled frames by their lag-1 autocorrelation.
//!
//! Independent symbols in white noise are uncorrelated at any flat channel, whereas consecutive
//! samples of a pulse are not.

use iq_io::Recording;
use mimo_core::{C64, Frame, FrameView};

use crate::Error;

/// The frames tested, evenly spaced over the dataset, and the samples tested of each.
const MAX_FRAMES: usize = 256;
const MAX_SAMPLES: usize = 4096;
/// The RMS correlation coefficient from which frames count as oversampled. Root-raised-cosine
/// pulses at 2 samples per symbol give 0.6 without noise, and 0.2 at an SNR per symbol of 0 dB.
const MIN_CORRELATION: f64 = 0.15;
/// The margin for sampling error, in standard deviations.
const MARGIN_SIGMAS: f64 = 5.0;

/// Checks that `frames` are not clearly oversampled.
///
/// # Errors
/// [`Error::Oversampled`] if consecutive samples are significantly correlated.
pub fn ensure_symbol_rate(frames: &[FrameView<'_>]) -> Result<(), Error> {
    let max_samples = frames.iter().map(|frame| frame.samples()).min().unwrap_or(0);
    let (frame_count, sample_count) = (frames.len().min(MAX_FRAMES), max_samples.min(MAX_SAMPLES));
    let tested =
        list_tested_frames(frames.len()).map(|index| frames[index].window(0..sample_count));
    let sum: f64 = tested.map(estimate_squared_correlation).sum();
    // For white samples, N |ρ|² has mean 1 and a variance of at most 2, even if all antennas agree.
    let white_bound =
        (1.0 + MARGIN_SIGMAS * (2.0 / frame_count as f64).sqrt()) / sample_count as f64;
    let mean = sum / frame_count as f64;
    if mean > MIN_CORRELATION.powi(2) + white_bound {
        return Err(Error::Oversampled { correlation: mean.sqrt() });
    }
    Ok(())
}

/// [`ensure_symbol_rate`] for stored frames.
pub(super) fn check_recording(recording: &Recording) -> Result<(), Error> {
    let read = |index| recording.read(index, 0..MAX_SAMPLES as u64);
    let frames = list_tested_frames(recording.frames()).map(read).collect::<Result<Vec<_>, _>>()?;
    ensure_symbol_rate(&frames.iter().map(Frame::view).collect::<Vec<_>>())
}

fn list_tested_frames(frame_count: usize) -> impl Iterator<Item = usize> {
    let tested_count = frame_count.min(MAX_FRAMES);
    (0..tested_count).map(move |index| index * frame_count / tested_count)
}

/// |ρ(1)|² over all antennas, without their means. A carrier offset changes only the phase of ρ.
fn estimate_squared_correlation(frame: FrameView<'_>) -> f64 {
    let (mut covariance, mut energy) = (C64::ZERO, f64::MIN_POSITIVE);
    for row in frame.rows() {
        let samples = row.iter().map(|z| C64::new(z.re.into(), z.im.into()));
        let mean = samples.clone().sum::<C64>() / row.len() as f64;
        let centred = samples.map(|z| z - mean);
        let pairs = centred.clone().zip(centred.clone().skip(1));
        covariance += pairs.map(|(previous, z)| z * previous.conj()).sum::<C64>();
        energy += centred.map(|z| z.norm_sqr()).sum::<f64>();
    }
    (covariance / energy).norm_sqr()
}
