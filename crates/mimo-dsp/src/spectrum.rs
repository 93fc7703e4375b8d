//! Filtering and resampling in the frequency domain.

use std::sync::{Arc, OnceLock};

use mimo_core::{C32, Frame, FrameView, argmax};

use crate::fft::{self, wrap_bin_index};
use crate::kernels::interpolation::interpolate_cubic;
use crate::kernels::vector::{mean_power, multiply, total_power};

/// The FFT of a whole frame. Frequencies are in cycles per sample of that frame.
#[derive(Clone, Debug)]
pub struct Spectrum {
    transform: Arc<Transform>,
    /// The bin of `transform` that is zero frequency.
    origin: usize,
    sample_count: usize,
}

#[derive(Debug)]
struct Transform {
    bins: Frame,
    size: usize,
    /// Prefix sums of the power over all antennas, computed on first use.
    cumulative_power: OnceLock<Vec<f64>>,
}

/// Frequency responses are smooth, so they are evaluated at this many knots on each side of zero
/// and interpolated linearly.
const RESPONSE_KNOTS: usize = 400;
/// A narrow band has knots up to this many bins apart, as long as this many remain on each side.
const NARROW_KNOT_STEP: usize = 8;
const MIN_RESPONSE_KNOTS: usize = 64;

impl Spectrum {
    /// Transforms `frame`, zero-padded to a fast length.
    pub fn new(frame: FrameView<'_>) -> Self {
        Self::with_preparation(frame, &|_| ())
    }

    /// As [`new`](Self::new), after `prepare` has changed the copy of each row, as a mixer does.
    pub fn with_preparation(frame: FrameView<'_>, prepare: &dyn Fn(&mut [C32])) -> Self {
        let size = fft::next_fast_length(frame.samples().max(16));
        let mut bins = Vec::with_capacity(frame.antennas() * size);
        for row in frame.rows() {
            let start = bins.len();
            bins.extend_from_slice(row);
            prepare(&mut bins[start..]);
            bins.resize(start + size, C32::ZERO);
            fft::forward(&mut bins[start..], size);
        }
        let bins = Frame::new(bins, frame.antennas()).unwrap_or_else(|_| Frame::zeros(1, size));
        let transform = Arc::new(Transform { bins, size, cumulative_power: OnceLock::new() });
        Self { transform, origin: 0, sample_count: frame.samples() }
    }

    /// The spectrum of the frame after a mixer has moved `bin` to zero frequency. It shares the
    /// transform, so it costs nothing.
    pub fn recentre(&self, bin: isize) -> Self {
        Self { origin: wrap_bin_index(self.origin as isize + bin, self.size()), ..self.clone() }
    }

    /// The spectrum of the `count` antennas with the most power, or of all if there are no more.
    pub fn select_strongest(&self, count: usize) -> Self {
        let Transform { ref bins, size, .. } = *self.transform;
        if count >= bins.antennas() {
            return self.clone();
        }
        let mut powers: Vec<f64> = bins.rows().map(mean_power).collect();
        let take_strongest = |_| {
            let antenna = argmax(&powers);
            powers[antenna] = f64::NEG_INFINITY;
            bins.row(antenna)
        };
        let rows: Vec<&[C32]> = (0..count.max(1)).map(take_strongest).collect();
        let bins = Frame::new(rows.concat(), rows.len()).unwrap_or_else(|_| bins.clone());
        let transform = Arc::new(Transform { bins, size, cumulative_power: OnceLock::new() });
        Self { transform, ..*self }
    }

    /// The number of bins.
    #[inline]
    pub fn size(&self) -> usize {
        self.transform.size
    }

    /// The number of samples before padding.
    #[inline]
    pub fn sample_count(&self) -> usize {
        self.sample_count
    }

    /// The mean power of the bins in a band of `width` around `centre`, summed over the antennas.
    /// White noise of variance σ² gives σ² times the sample count.
    pub fn density(&self, centre: f64, width: f64) -> f64 {
        let power = self.sum_below(centre + width / 2.0) - self.sum_below(centre - width / 2.0);
        (power / (width * self.size() as f64)).max(0.0)
    }

    /// The densities of 2 `half_count` + 1 adjacent cells of width `step`, centred on zero.
    pub fn cell_densities(&self, step: f64, half_count: usize) -> Vec<f64> {
        let sum_below_cell = |i: usize| self.sum_below((i as f64 - half_count as f64 - 0.5) * step);
        let (mut below, scale) = (sum_below_cell(0), (step * self.size() as f64).recip());
        let measure_cell = |cell: usize| {
            let previous = std::mem::replace(&mut below, sum_below_cell(cell + 1));
            ((below - previous) * scale).max(0.0)
        };
        (0..2 * half_count + 1).map(measure_cell).collect()
    }

    /// The power below `frequency`, which is limited to ±0.5, plus a constant.
    #[inline]
    fn sum_below(&self, frequency: f64) -> f64 {
        let (size, Transform { bins, cumulative_power, .. }) = (self.size(), &*self.transform);
        let sums = cumulative_power.get_or_init(|| accumulate_power(bins));
        let x = ((frequency + 0.5) * size as f64 + 0.5).clamp(0.0, size as f64 - 1e-6);
        let (mut bin, mut total) = (x as usize + self.origin + size / 2, 0.0);
        while bin >= size {
            (bin, total) = (bin - size, total + sums[size]);
        }
        total + sums[bin] + (x - (x as i64) as f64) * (sums[bin + 1] - sums[bin])
    }

    /// Applies the real frequency `response`, taken as zero beyond ±`half_width`, and resamples to
    /// at least `min_rate` output samples per input sample.
    pub fn filter(
        &self,
        half_width: f64,
        min_rate: f64,
        response: &dyn Fn(f64) -> f64,
    ) -> Resampled {
        self.downconvert(0, half_width, min_rate, response)
    }

    /// As [`filter`](Self::filter), with `centre_bin` shifted to zero frequency first.
    pub fn downconvert(
        &self,
        centre_bin: isize,
        half_width: f64,
        min_rate: f64,
        response: &dyn Fn(f64) -> f64,
    ) -> Resampled {
        let size = self.size();
        let out_size = fft::next_fast_length((min_rate * size as f64).ceil() as usize);
        let half =
            ((half_width * size as f64) as isize).clamp(0, (out_size.min(size) as isize - 1) / 2);
        let narrow_step = (half as usize / MIN_RESPONSE_KNOTS).clamp(1, NARROW_KNOT_STEP);
        let step = (half as usize / RESPONSE_KNOTS).max(narrow_step);
        let knot =
            |i: usize| (response((i as isize - half) as f64 / size as f64) / size as f64) as f32;
        let (mut gains, mut current) = (vec![0.0; 2 * half as usize + 1], knot(0));
        for (i, gains) in gains.chunks_mut(step).enumerate() {
            let is_last = (i + 1) * step > 2 * half as usize;
            let next = knot(((i + 1) * step).min(2 * half as usize));
            let slope = (next - current) / (gains.len() - usize::from(is_last)).max(1) as f32;
            gains.iter_mut().zip(0..).for_each(|(gain, n)| *gain = current + slope * n as f32);
            current = next;
        }
        let (bins, centre_bin) = (&self.transform.bins, centre_bin + self.origin as isize);
        let mut samples = Vec::with_capacity(bins.antennas() * out_size);
        for (antenna, from) in bins.rows().enumerate() {
            // Each row is zeroed just before it is used, so that it stays in the cache.
            samples.resize((antenna + 1) * out_size, C32::ZERO);
            let to = &mut samples[antenna * out_size..];
            // Each run of bins ends where either index wraps.
            let mut done = 0;
            while done < gains.len() {
                let bin = done as isize - half;
                let to = &mut to[wrap_bin_index(bin, out_size)..];
                let from = &from[wrap_bin_index(centre_bin + bin, size)..];
                multiply(from, &gains[done..], to);
                done += to.len().min(from.len());
            }
            fft::inverse(to, out_size);
        }
        let frame =
            Frame::new(samples, bins.antennas()).unwrap_or_else(|_| Frame::zeros(1, out_size));
        let (rate, sample_count) =
            (out_size as f64 / size as f64, self.sample_count * out_size / size);
        Resampled { frame, rate, sample_count }
    }
}

/// The prefix sums of the power of `bins`, over all antennas.
fn accumulate_power(bins: &Frame) -> Vec<f64> {
    let (mut sums, mut total) = (Vec::with_capacity(bins.samples() + 1), 0.0);
    sums.push(0.0);
    sums.extend(total_power(bins.rows()).into_iter().map(move |power| {
        total += f64::from(power);
        total
    }));
    sums
}

/// The output of a frequency-domain filter: a circular convolution at a new sample rate.
#[derive(Clone, Debug)]
pub struct Resampled {
    frame: Frame,
    rate: f64,
    sample_count: usize,
}

impl Resampled {
    /// Output samples per input sample.
    #[inline]
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The samples without the padding.
    pub fn view(&self) -> FrameView<'_> {
        self.frame.view().window(0..self.sample_count)
    }

    /// The values at `times`, in input samples, by cubic Lagrange interpolation.
    pub fn interpolate(&self, times: &[f64]) -> Frame {
        let mut values = Frame::zeros(self.frame.antennas(), times.len());
        interpolate_cubic(&self.frame, self.rate, times, &mut values);
        values
    }
}
