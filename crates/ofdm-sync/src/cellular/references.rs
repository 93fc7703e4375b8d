//! Reference signals as a pilot block, from which antennas are counted.

use mimo_core::{C32, Frame, Stream};
use mimo_dsp::vector::mean_power;

use crate::References;

/// The most patches in a block, evenly spread.
const MAX_PATCHES: usize = 256;

/// The block of `ports`, each of which has the same number of patches of `patch_length`
/// descrambled pilots.
///
/// The elements of an absent port may hold data, so each port is scaled by its own deviation
/// within the patches. Dither raises that to at least `leakage` times the strongest port's power,
/// so that the noise is white and hides what one port leaks into another.
pub fn build_references(
    ports: &[Vec<C32>],
    patch_length: usize,
    leakage: f64,
    allowed_counts: &[usize],
) -> Option<References> {
    let patch_count = Some(ports.first()?.len() / patch_length).filter(|&count| count > 0)?;
    let floor = leakage * ports.iter().map(|port| mean_power(port)).fold(0.0, f64::max);
    // The amplitudes of a port's pilots and of its dither.
    let measure_scale = |port: &Vec<C32>| {
        let means: Vec<C32> = port
            .chunks(patch_length)
            .map(|patch| patch.iter().sum::<C32>() / patch_length as f32)
            .collect();
        let deviation = mean_power(port) - mean_power(&means);
        let variance = deviation * patch_length as f64 / (patch_length - 1) as f64;
        let total = variance.max(floor);
        [total.recip(), 1.0 - variance / total].map(|power| power.sqrt() as f32)
    };
    let scales: Vec<[f32; 2]> = ports.iter().map(measure_scale).collect();
    let (row_count, length) = (patch_count.min(MAX_PATCHES), ports.len() * patch_length);
    let mut dither = Frame::zeros(row_count, length);
    Stream::new(0, 0).fill_gaussian(1.0, dither.as_mut_slice());
    let observations = Frame::from_fn(row_count, length, |row, column| {
        let (patch, port) = (row * patch_count / row_count, column / patch_length);
        let pilot = ports[port][patch * patch_length + column % patch_length];
        pilot * scales[port][0] + dither.row(row)[column] * scales[port][1]
    });
    let amplitude = (ports.len() as f32).sqrt();
    let sequences = Frame::from_fn(ports.len(), length, |port, column| {
        if column / patch_length == port { amplitude.into() } else { C32::ZERO }
    });
    observations.view().check_finite().ok()?;
    let allowed_counts = allowed_counts.to_vec();
    Some(References { observations, sequences, noise_variance: Some(1.0), allowed_counts })
}
