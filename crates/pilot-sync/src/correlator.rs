use std::ops::{Range, RangeInclusive};

use mimo_core::{C32, Frame, FrameView, Matrix, to_c32, to_c64};
use mimo_dsp::peak::Parabola;

use crate::kernels::correlate::{self, Energies, Templates};
use crate::kernels::walsh;
use crate::{Error, Pulse, PulseShaper};

/// What the receiver knows of the pilots' timing.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Timing {
    /// The frame holds symbols and starts with the pilots (eq. 5).
    #[default]
    Synchronous,
    /// The frame holds a waveform whose delay is known only roughly (eq. 3).
    Asynchronous {
        /// The transmitter's pulse.
        pulse: Pulse,
        /// Samples per symbol.
        samples_per_symbol: f64,
        /// Where the first pulse's centre may lie, in symbols after the frame's first sample. For
        /// more than a few symbols, use a [`BurstFinder`](crate::BurstFinder).
        delays: RangeInclusive<f64>,
    },
}

/// Computes C_τ = Y_τ Xᴴ for every delay τ of a grid, with the matched filter folded into the
/// sequences X beforehand.
#[derive(Clone, Debug)]
pub struct Correlator {
    templates: Templates,
    /// Whether the fast Walsh–Hadamard transform gives the templates' energies.
    is_sylvester: bool,
    rows: usize,
    delays: DelayGrid,
    /// The samples that the templates cover.
    window: Range<usize>,
    /// The minimum number of samples that includes the last pilot.
    required: usize,
}

/// The delays that are tried, in symbols.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DelayGrid {
    first: f64,
    step: f64,
    points: usize,
}

/// The maximum of a function of the delay.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Peak {
    /// The delay, in symbols.
    pub delay: f64,
    /// The function's value there.
    pub value: f64,
}

/// A frame's energies in single precision, to be multiplied by `scale`.
#[derive(Debug)]
pub(crate) struct EnergyProfile<'a> {
    /// Σ over antennas of |C_τ|², by delay and then by row.
    pub(crate) energies: &'a mut [f32],
    pub(crate) scale: f64,
    pub(crate) total: f64,
    /// The samples of each antenna that `total` covers.
    pub(crate) dimensions: usize,
}

/// Delays per symbol, where the grid is used without interpolation.
const FINE_DELAYS_PER_SYMBOL: f64 = 14.0;
/// The maximum number of templates whose energies stay on the stack.
const MAX_STACK_TEMPLATES: usize = 32;
/// The maximum number of template samples, over all rows and delays.
const MAX_TEMPLATE_SAMPLES: f64 = 3e7;
/// Energies that single precision holds with a margin for their ratios.
const SAFE_ENERGY: Range<f32> = 1e-24..1e30;

impl Correlator {
    /// Prepares the sequences X, one per row.
    ///
    /// # Errors
    /// If the samples per symbol or the range of delays are out of range.
    pub fn new(rows: FrameView<'_>, timing: &Timing) -> Result<Self, Error> {
        Self::on_grid(rows, timing, FINE_DELAYS_PER_SYMBOL)
    }

    pub(crate) fn on_grid(
        rows: FrameView<'_>,
        timing: &Timing,
        delays_per_symbol: f64,
    ) -> Result<Self, Error> {
        let length = rows.samples();
        let Timing::Asynchronous { pulse, samples_per_symbol: sps, delays } = timing else {
            let templates = Templates::new(rows);
            return Ok(Self {
                templates,
                is_sylvester: walsh::is_sylvester(rows),
                rows: rows.antennas(),
                delays: DelayGrid::SYNCHRONOUS,
                window: 0..length,
                required: length,
            });
        };
        let shaper = PulseShaper::new(*pulse, *sps)?;
        let (first, last, half) = (*delays.start(), *delays.end(), pulse.span() as f64 / 2.0);
        let (start, end) = ((first - half) * sps, (last + length as f64 - 1.0 + half) * sps);
        let points = ((last - first) * delays_per_symbol).ceil() + 1.0;
        let size = points * rows.antennas() as f64 * (end - start);
        if !(0.0 <= first && first <= last && size <= MAX_TEMPLATE_SAMPLES) {
            return Err(Error::Delays { first, last });
        }
        let points = if first < last { (points as usize).max(3) } else { 1 };
        let delays = DelayGrid { first, step: (last - first) / (points - 1).max(1) as f64, points };
        let window = (start + 1.0) as usize..end.ceil() as usize;
        let window = if start < 0.0 { 0..window.end } else { window };
        let mut waveforms = Frame::zeros(points * rows.antennas(), window.len());
        for (i, waveform) in waveforms.rows_mut().enumerate() {
            let delay = delays.delay(i / rows.antennas()) - window.start as f64 / sps;
            shaper.shape(rows.row(i % rows.antennas()), delay, waveform);
        }
        let required = ((first + length as f64 - 1.0) * sps) as usize + 1;
        let templates = Templates::new(waveforms.view());
        Ok(Self { templates, is_sylvester: false, rows: rows.antennas(), delays, window, required })
    }

    /// The delays that are tried.
    #[inline]
    pub fn delays(&self) -> DelayGrid {
        self.delays
    }

    /// C_τ, antennas × sequences, at each delay.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    pub fn correlations(&self, frame: FrameView<'_>) -> Result<Vec<Matrix>, Error> {
        self.check_length(frame)?;
        let (scaled, power) = normalise_power(frame.window(0..self.window.end))?;
        let window = scaled.view().window(self.window.clone());
        let width = self.templates.padded_count();
        let mut sums = vec![C32::ZERO; frame.antennas() * width];
        correlate::correlations(&self.templates, window, &mut sums);
        let at = |delay: usize| {
            let sum = |q: usize, k: usize| to_c64(sums[q * width + delay * self.rows + k]);
            Matrix::from_fn(frame.antennas(), self.rows, sum).scaled(power.sqrt())
        };
        Ok((0..self.delays.points).map(at).collect())
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The padded number of energies per frame.
    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.templates.padded_count()
    }

    /// Calls `read` with each sequence's energy at each delay.
    #[inline(always)]
    pub(crate) fn measure<T>(
        &self,
        frame: FrameView<'_>,
        read: impl FnOnce(EnergyProfile<'_>) -> T,
    ) -> Result<T, Error> {
        self.check_length(frame)?;
        let (mut stack, mut heap, mut total) = ([0.0; MAX_STACK_TEMPLATES], Vec::new(), [0.0]);
        let width = self.width();
        let energies = stack.get_mut(..width).unwrap_or_else(|| {
            heap = vec![0.0; width];
            &mut heap
        });
        self.energies(std::slice::from_ref(&frame), energies, &mut total);
        let (total, scale) = match SAFE_ENERGY.contains(&total[0]) {
            true => (total[0], 1.0),
            false => self.measure_rescaled(frame, energies)?,
        };
        Ok(read(self.profile(frame, energies, total, scale)))
    }

    /// Writes each frame's [`Self::width`] energies and its total. False if any frame is too
    /// short, or not finite, or outside single precision's range: [`Self::measure`] handles those.
    #[inline(always)]
    pub(crate) fn measure_batch(
        &self,
        frames: &[FrameView<'_>],
        energies: &mut [f32],
        totals: &mut [f32],
    ) -> bool {
        if frames.iter().fold(false, |short, frame| short | (frame.samples() < self.required)) {
            return false;
        }
        self.energies(frames, energies, totals);
        totals.iter().fold(true, |safe, total| safe & SAFE_ENERGY.contains(total))
    }

    #[inline(always)]
    fn energies(&self, frames: &[FrameView<'_>], per_template: &mut [f32], totals: &mut [f32]) {
        let out = Energies { per_template, width: self.width(), totals };
        match self.is_sylvester {
            true => walsh::energies(self.window.end, frames, out),
            false => correlate::energies(&self.templates, self.window.clone(), frames, out),
        }
    }

    #[inline(always)]
    pub(crate) fn profile<'a>(
        &self,
        frame: FrameView<'_>,
        energies: &'a mut [f32],
        total: f32,
        scale: f64,
    ) -> EnergyProfile<'a> {
        let dimensions = frame.samples().min(self.window.end) - self.window.start;
        EnergyProfile { energies, scale, total: f64::from(total) * scale, dimensions }
    }

    #[cold]
    fn measure_rescaled(
        &self,
        frame: FrameView<'_>,
        energies: &mut [f32],
    ) -> Result<(f32, f64), Error> {
        let ((scaled, power), mut total) =
            (normalise_power(frame.window(0..self.window.end))?, [0.0]);
        self.energies(&[scaled.view()], energies, &mut total);
        Ok((total[0], power))
    }

    #[inline]
    fn check_length(&self, frame: FrameView<'_>) -> Result<(), Error> {
        if frame.samples() < self.required {
            return Err(Error::TooShort { samples: frame.samples(), required: self.required });
        }
        Ok(())
    }
}

impl DelayGrid {
    pub(crate) const SYNCHRONOUS: Self = Self { first: 0.0, step: 0.0, points: 1 };

    /// The number of delays; 1 for synchronous frames.
    pub fn points(self) -> usize {
        self.points
    }

    /// The delay at a grid point.
    pub fn delay(self, point: usize) -> f64 {
        self.first + point as f64 * self.step
    }

    /// The maximum of a smooth function that is given at each grid point.
    #[inline(always)]
    pub fn peak(self, value: impl Fn(usize) -> f64) -> Peak {
        let (mut best, mut highest) = (0, value(0));
        if self.points == 1 {
            return Peak { delay: self.first, value: highest };
        }
        for point in 1..self.points {
            let candidate = value(point);
            best = std::hint::select_unpredictable(candidate > highest, point, best);
            highest = if candidate > highest { candidate } else { highest };
        }
        let middle = best.clamp(1, self.points - 2);
        let (offset, value) =
            Parabola::new([value(middle - 1), value(middle), value(middle + 1)]).maximum();
        Peak { delay: self.delay(middle) + offset * self.step, value }
    }
}

/// A copy of unit mean power, and the power that the frame had; zeros stay zero.
fn normalise_power(frame: FrameView<'_>) -> Result<(Frame, f64), Error> {
    frame.check_finite()?;
    let power = frame.mean_power();
    let gain = if power > 0.0 { power.sqrt().recip() } else { 0.0 };
    let mut scaled = frame.to_frame();
    scaled.as_mut_slice().iter_mut().for_each(|z| *z = to_c32(to_c64(*z) * gain));
    Ok((scaled, power))
}
