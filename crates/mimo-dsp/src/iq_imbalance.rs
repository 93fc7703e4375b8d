//! Blind compensation of a receiver's frequency-dependent I/Q imbalance: gain, phase and skew.
//!
//! The imbalance adds to each frequency an image of its mirror, which correlates the two. A widely
//! linear filter that restores circularity removes the image (Anttila, Valkama and Renfors). A
//! signal that is centred on zero may be non-circular itself, so only mirrored pairs of unequal
//! power are fitted.

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use mimo_core::{C32, C64, Matrix, to_c32, to_c64};

use crate::fft;
use crate::kernels::vector::{find_maximum, mean_power, sum, total_power};

/// The filter y\[n\] = z\[n\] − Σₘ wₘ z*\[n − m\], for m from −1 to 1.
#[derive(Clone, Copy, Debug)]
pub struct IqCompensator {
    taps: [C64; 3],
}

/// The powers at a frequency and at its mirror, and the mean of their product.
#[derive(Clone, Copy)]
struct MirrorPair {
    frequency: f64,
    powers: [f64; 2],
    product: C64,
}

const FFT_SIZE: usize = 256;
/// The statistics come from this many evenly spaced blocks.
const MIN_BLOCK_COUNT: usize = 8;
const MAX_BLOCK_COUNT: usize = 64;
/// A pair is fitted if its powers differ by this ratio (6 dB).
const MIN_ASYMMETRY: f64 = 4.0;
/// The weaker power of a pair counts as at least this fraction (−40 dB) of the spectrum's peak.
const POWER_FLOOR: f64 = 1e-4;
/// The prior variance of each tap.
const TAP_VARIANCE: f64 = 0.1;
/// The log-likelihood ratio, in nats, that the filter must gain. Three taps gain 3 by chance.
const MIN_EVIDENCE: f64 = 30.0;
/// An image under −40 dB is harmless, and no receiver has one above −6 dB.
const IMAGE_POWER_RATIOS: std::ops::Range<f64> = 1e-4..0.25;
/// The filter must leave less than this fraction of the non-circularity of the whole spectrum.
const MAX_RESIDUAL_FRACTION: f64 = 0.1;
/// The condition is quadratic in the taps, and is solved by fixed-point iteration.
const ITERATION_COUNT: usize = 3;
/// The strongest bin of the square has more than this fraction of the power for a real-valued
/// signal: about 0.35 to 0.7 for BPSK.
const MIN_SQUARED_LINE_FRACTION: f32 = 0.15;
/// An image exceeds the side lobes of such a signal by this power ratio (3 dB).
const SIDE_LOBE_MARGIN: f64 = 2.0;
/// A DC residue leaks into the bins below this.
const FIRST_BIN: usize = 2;

impl MirrorPair {
    /// Whether the power that the weaker frequency shares with the stronger exceeds the side lobes
    /// of a real-valued signal, whose square has its line in bin `line`. Those correlate with their
    /// mirror too if the carrier is a multiple of half the symbol rate. But they are symmetric about
    /// the carrier, so `powers` shows their level on the other side.
    fn exceeds_side_lobes(&self, powers: &[f32], line: usize) -> bool {
        let [upper, lower] = self.powers;
        let weaker_bin = (self.frequency.copysign(lower - upper) * FFT_SIZE as f64) as isize;
        let reflected = [-1, 0, 1]
            .map(|step| powers[fft::wrap_bin_index(line as isize - weaker_bin + step, FFT_SIZE)]);
        let side_lobe = f64::from(reflected.into_iter().fold(0.0, f32::max));
        self.product.norm_sqr() / upper.max(lower) > SIDE_LOBE_MARGIN * side_lobe
    }
}

impl IqCompensator {
    /// The compensator for `samples`, which have no DC offset; `None` if they show no image.
    pub fn estimate(samples: &[C32]) -> Option<Self> {
        let block_count = (samples.len() / FFT_SIZE).min(MAX_BLOCK_COUNT);
        if block_count < MIN_BLOCK_COUNT {
            return None;
        }
        let blocks = || samples.chunks_exact(samples.len() / block_count).take(block_count);
        let spectra = transform_blocks(blocks(), |z| z);
        let pairs = measure_pairs(&spectra);
        let peak = pairs.iter().flat_map(|pair| pair.powers).fold(0.0, f64::max);
        let weigh = |pair: &MirrorPair| {
            let [a, b] = pair.powers.map(|power| power.max(POWER_FLOOR * peak));
            (a.max(b) > MIN_ASYMMETRY * a.min(b)).then(|| (*pair, block_count as f64 / (a * b)))
        };
        let fitted: Vec<(MirrorPair, f64)> = pairs.iter().filter_map(weigh).collect();
        if fitted.is_empty() {
            return None;
        }
        let mut filter = Self { taps: [C64::ZERO; 3] };
        for _ in 0..ITERATION_COUNT {
            filter = filter.refine(&fitted)?;
        }

        let reduction =
            |pair: &MirrorPair| pair.product.norm_sqr() - filter.apply_to(pair).norm_sqr();
        let evidence: f64 = fitted.iter().map(|(pair, weight)| weight * reduction(pair)).sum();
        let sum = |term: &dyn Fn(&MirrorPair) -> f64| pairs.iter().map(term).sum::<f64>();
        let image_ratio = sum(&|pair| {
            let [upper, lower] = filter.compute_responses(pair.frequency);
            upper.norm_sqr() * pair.powers[1] + lower.norm_sqr() * pair.powers[0]
        }) / sum(&|pair| pair.powers[0] + pair.powers[1]);
        let sampling_error = sum(&|pair| pair.powers[0] * pair.powers[1]) / block_count as f64;
        let is_circular = sum(&|pair| filter.apply_to(pair).norm_sqr())
            < MAX_RESIDUAL_FRACTION * sum(&|pair| pair.product.norm_sqr()) + 2.0 * sampling_error;
        if !(evidence > MIN_EVIDENCE && IMAGE_POWER_RATIOS.contains(&image_ratio) && is_circular) {
            return None;
        }
        let scale = mean_power(samples).sqrt().recip() as f32;
        let Some(line) = find_squared_bin(&transform_blocks(blocks(), |z| (z * scale).powu(2)))
        else {
            return Some(filter);
        };
        let powers = total_power(spectra.chunks(FFT_SIZE));
        let images = fitted.iter().filter(|(pair, _)| pair.exceeds_side_lobes(&powers, line));
        let evidence: f64 = images.map(|(pair, weight)| weight * reduction(pair)).sum();
        (evidence > MIN_EVIDENCE).then_some(filter)
    }

    /// Removes the image from `samples`.
    pub fn apply(&self, samples: &mut [C32]) {
        let ([ahead, centre, behind], mut previous) = (self.taps.map(to_c32), C32::ZERO);
        for n in 0..samples.len() {
            let (current, next) =
                (samples[n].conj(), samples.get(n + 1).map_or(C32::ZERO, C32::conj));
            samples[n] -= ahead * next + centre * current + behind * previous;
            previous = current;
        }
    }

    /// The taps' response at `frequency` and at its mirror.
    fn compute_responses(&self, frequency: f64) -> [C64; 2] {
        let ([ahead, centre, behind], phasor) = (self.taps, C64::cis(TAU * frequency));
        [phasor, phasor.conj()].map(|phasor| ahead * phasor + centre + behind * phasor.conj())
    }

    /// The product that `pair` has after the filter.
    fn apply_to(&self, pair: &MirrorPair) -> C64 {
        let [upper, lower] = self.compute_responses(pair.frequency);
        pair.product - upper * pair.powers[1] - lower * pair.powers[0]
            + upper * lower * pair.product.conj()
    }

    /// The weighted least-squares taps, with the quadratic term taken from the present ones.
    fn refine(&self, pairs: &[(MirrorPair, f64)]) -> Option<Self> {
        let mut normal = Matrix::identity(3).scaled(TAP_VARIANCE.recip());
        let mut projection = Matrix::zeros(3, 1);
        for &(MirrorPair { frequency, powers: [a, b], product }, weight) in pairs {
            let [upper, lower] = self.compute_responses(frequency);
            let target = product + upper * lower * product.conj();
            let phasor = C64::cis(TAU * frequency);
            let row =
                [phasor * b + phasor.conj() * a, (a + b).into(), phasor.conj() * b + phasor * a];
            for i in 0..3 {
                projection[(i, 0)] += weight * row[i].conj() * target;
                (0..3).for_each(|j| normal[(i, j)] += weight * row[i].conj() * row[j]);
            }
        }
        let taps = normal.solve_hermitian(&projection)?;
        Some(Self { taps: std::array::from_fn(|i| taps[(i, 0)]) })
    }
}

/// The spectra of the start of each of `blocks` after `map`, for Welch's method with a Hann window.
fn transform_blocks<'a>(
    blocks: impl Iterator<Item = &'a [C32]>,
    map: impl Fn(C32) -> C32,
) -> Vec<C32> {
    static WINDOW: LazyLock<[f32; FFT_SIZE]> = LazyLock::new(|| {
        std::array::from_fn(|n| (PI * n as f64 / FFT_SIZE as f64).sin().powi(2) as f32)
    });
    let mut spectra = Vec::with_capacity(MAX_BLOCK_COUNT * FFT_SIZE);
    for block in blocks {
        spectra.extend(block.iter().zip(&*WINDOW).map(|(&z, weight)| map(z) * weight));
    }
    fft::forward(&mut spectra, FFT_SIZE);
    spectra
}

/// The bin of a dominant line in the `spectra` of the squared samples. An image has its own at zero.
fn find_squared_bin(spectra: &[C32]) -> Option<usize> {
    let powers = total_power(spectra.chunks(FFT_SIZE));
    let (index, peak) = find_maximum(&powers[FIRST_BIN..=FFT_SIZE - FIRST_BIN]);
    (peak > MIN_SQUARED_LINE_FRACTION * sum(&powers)).then_some(FIRST_BIN + index)
}

fn measure_pairs(spectra: &[C32]) -> Vec<MirrorPair> {
    let measure = |bin: usize| {
        let (mut powers, mut product) = ([0.0; 2], C64::ZERO);
        for spectrum in spectra.as_chunks::<FFT_SIZE>().0 {
            let (upper, lower) = (to_c64(spectrum[bin]), to_c64(spectrum[FFT_SIZE - bin]));
            powers = [powers[0] + upper.norm_sqr(), powers[1] + lower.norm_sqr()];
            product += upper * lower;
        }
        MirrorPair { frequency: bin as f64 / FFT_SIZE as f64, powers, product }
    };
    (FIRST_BIN..FFT_SIZE / 2).map(measure).collect()
}
