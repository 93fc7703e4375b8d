//! From a burst segment and its symbol rate to symbols.

use mimo_core::{C32, Frame, FrameView};
use mimo_dsp::carrier::CarrierEstimate;
use mimo_dsp::centroid::track_band_centre;
use mimo_dsp::clusters::UnequalClusters;
use mimo_dsp::repetition::Repetitions;
use mimo_dsp::stats::negative_excess_kurtosis;
use mimo_dsp::timing::estimate_symbol_times;
use mimo_dsp::{Curve, Spectrum, derotate};

use super::baseband::Baseband;
use super::carrier::{Carrier, find_patterns, find_power_line};
use super::conditioning::{ActiveSymbols, MIN_SYMBOLS, normalise_gain};
use super::equalise::{equalise, extract_dominant_stream};
use super::features;
use super::measure::{
    measure_channel_kurtoses, measure_level_ratio, measure_midpoint_powers,
    measure_sideband_balance,
};
use super::multipath::cancel_multipath;
use super::segment::BurstSegment;
use crate::families::statistics::{OnDemand, Statistics, SymbolStatistics};
use crate::families::{Family, select_family};
use crate::format::SymbolFormat;
use crate::pulse_shape::{self, Shape};
use crate::signal::SymbolSegment;

/// A segment whose carrier frequency offset (CFO) is removed.
pub(super) struct SynchronisedSegment<'a> {
    segment: &'a BurstSegment,
    /// The segment's samples, with or without its tones, before any correction.
    frame: &'a Frame,
    spectrum: Spectrum,
    /// The symbol rate and the mean carrier, in cycles per sample of the baseband.
    rate: f64,
    carrier: f64,
    /// The normalised power of the symbol-rate line.
    line_snr: f64,
    /// The phase that the coarse correction removed, in cycles against the sample index.
    coarse_phase: Curve,
    fine_carrier: Option<Carrier>,
}

/// The symbols of one segment, and the statistics of those that repeat no earlier one.
pub(super) struct Demodulated {
    pub(super) family: &'static Family,
    pub(super) rate: f64,
    pub(super) carrier: f64,
    pub(super) novel_count: usize,
    pub(super) negative_excess_kurtosis: f64,
    /// The carrier line's fraction of the M-th power; 0 where no line is significant.
    pub(super) line_power_fraction: f64,
    /// Whether they form separate, unequally likely points.
    pub(super) has_distinct_points: bool,
    pub(super) autocorrelation: f64,
    pub(super) symbol_segments: Vec<SymbolSegment>,
}

impl Demodulated {
    pub(super) fn symbol_count(&self) -> f64 {
        self.symbol_segments.iter().map(|segment| segment.symbols.samples() as f64).sum()
    }
}

/// The roll-off that is assumed until the carrier is known.
const DEFAULT_ROLLOFF: f64 = 0.4;
/// A segment's own line gives a better rate than the pooled one above this normalised power.
const MIN_OWN_LINE_SNR: f64 = 50.0;
/// The band edges of a large array are measured on as many antennas as give the line these
/// normalised powers: a timing error of 0.004 symbols, and a carrier error of 0.007 symbol rates.
const TIMING_LINE_SNR: f64 = 800.0;
const ALIAS_LINE_SNR: f64 = 250.0;
const MIN_SELECTED_ANTENNAS: usize = 4;
/// The symbols' mean is tried as the carrier if their autocorrelation exceeds this, and the M-th power
/// line has less than this fraction of the power, which only PSK reaches.
pub(super) const MIN_MEAN_AUTOCORRELATION: f64 = 0.08;
const MAX_MEAN_LINE_FRACTION: f64 = 0.5;

impl<'a> SynchronisedSegment<'a> {
    /// Shifts the spectrum's centre to zero, for a symbol rate near `rate` per sample of the capture.
    pub(super) fn correct_coarse_cfo(segment: &'a BurstSegment, rate: f64) -> Option<Self> {
        let BurstSegment { baseband, envelope, spectrum, squaring_carrier, .. } = segment;
        let line = envelope.find_line_near(rate);
        let line_snr = line.normalised_power;
        let rate = if line_snr > MIN_OWN_LINE_SNR { line.rate } else { rate } / baseband.rate;
        if baseband.frame.samples() as f64 * rate < MIN_SYMBOLS as f64 {
            return None;
        }
        let max_offset = (0.5 * (baseband.width - rate)).max(0.0) + 0.25 * rate;
        let frame = &baseband.frame;
        let (spectrum, coarse_phase) = match squaring_carrier {
            Some(carrier) if carrier.is_single_line() => {
                (remove_carrier(&carrier.phase, frame.view()), carrier.phase.clone())
            }
            _ => {
                let phase = track_band_centre(frame.view(), spectrum, rate, max_offset);
                centre_spectrum(frame.view(), spectrum, phase, rate)
            }
        };
        let (carrier, fine_carrier) = (coarse_phase.mean_slope(frame.samples() as f64), None);
        Some(Self { segment, frame, spectrum, rate, carrier, line_snr, coarse_phase, fine_carrier })
    }

    /// The symbol times, and one stream's samples at those times.
    pub(super) fn sample_with_default_pulse(&self) -> Option<(Vec<f64>, Vec<C32>)> {
        self.sample_stream(Shape::with_rolloff(DEFAULT_ROLLOFF))
    }

    fn sample_with_fitted_pulse(&self) -> Option<(Vec<f64>, Vec<C32>)> {
        self.sample_stream(Shape::fit(&self.estimate_psd()))
    }

    fn sample_stream(&self, shape: Shape) -> Option<(Vec<f64>, Vec<C32>)> {
        let times = self.estimate_times(shape)?;
        let filtered = shape.apply_matched_filter(&self.spectrum, self.rate);
        let stream = extract_dominant_stream(&filtered.interpolate(&times));
        Some((times, stream))
    }

    fn estimate_times(&self, shape: Shape) -> Option<Vec<f64>> {
        let (spectrum, line_snr) = self.select_antennas(TIMING_LINE_SNR);
        Some(estimate_symbol_times(&spectrum, self.rate, shape.rolloff(), line_snr))
            .filter(|times| times.len() >= MIN_SYMBOLS)
    }

    fn resolve_carrier(&self, line: &CarrierEstimate, times: &[f64]) -> Carrier {
        Carrier::resolve(line, &self.select_antennas(ALIAS_LINE_SNR).0, self.rate, times)
    }

    /// The spectrum of as few of the strongest antennas as give the symbol-rate line `min_line_snr`,
    /// and the normalised power that they give it.
    fn select_antennas(&self, min_line_snr: f64) -> (Spectrum, f64) {
        let total = self.frame.antennas();
        let required = (total as f64 * min_line_snr / self.line_snr).ceil() as usize;
        let count = required.max(MIN_SELECTED_ANTENNAS).min(total);
        (self.spectrum.select_strongest(count), self.line_snr * count as f64 / total as f64)
    }

    /// Removes the residual carrier, if an M-th power of the symbols has a line.
    pub(super) fn correct_fine_cfo(self) -> Option<Self> {
        self.restore_data_tones().or_else(|| self.remove_residual_carrier())
    }

    /// The segment with its tones and without its residual carrier, if the tones come from
    /// unequally likely symbols: with them, the symbols are resolved points around the origin.
    pub(super) fn restore_data_tones(&self) -> Option<Self> {
        let has_unequal_symbols = |restored: &Self| {
            let sampled = restored.sample_with_fitted_pulse();
            sampled.is_some_and(|(_, symbols)| UnequalClusters::find(&symbols).is_some())
        };
        // The M-th power track does not follow the phase through a long idle run, but the mean does.
        let tracked = self.restore_tones()?.remove_residual_carrier().filter(has_unequal_symbols);
        tracked.or_else(|| {
            let restored = self.restore_tones()?;
            let (times, carrier) = restored.find_carrier_in_mean()?;
            let restored = restored.remove_phase(carrier.phase.clone(), &times);
            Some(Self { fine_carrier: Some(carrier), ..restored })
        })
    }

    /// Whether the symbols outside periodic patterns are resolved and unequally likely. A pattern
    /// alone forms distinct points at any multiple of its own rate.
    pub(super) fn has_unequal_data(&self) -> bool {
        self.sample_with_fitted_pulse().is_some_and(|(_, symbols)| {
            let repeats = Repetitions::find(FrameView::single(&symbols));
            Carrier::from_mean(&symbols, &repeats).is_some()
        })
    }

    /// The symbol times, and the carrier that [`Carrier::from_mean`] finds at them.
    fn find_carrier_in_mean(&self) -> Option<(Vec<f64>, Carrier)> {
        let (times, symbols) = self.sample_with_fitted_pulse()?;
        Some((times, Carrier::from_mean(&symbols, &Repetitions::none(symbols.len()))?))
    }

    /// The segment after the coarse correction, with its tones; `None` if it had none.
    pub(super) fn restore_tones(&self) -> Option<Self> {
        let (frame, coarse_phase) = (self.segment.original()?, self.coarse_phase.clone());
        let spectrum = remove_carrier(&coarse_phase, frame.view());
        let carrier = coarse_phase.mean_slope(frame.samples() as f64);
        Some(Self { frame, spectrum, carrier, coarse_phase, fine_carrier: None, ..*self })
    }

    fn remove_residual_carrier(mut self) -> Option<Self> {
        let (mut times, stream) = self.sample_with_default_pulse()?;
        let line = find_power_line(&stream, &find_patterns(FrameView::single(&stream)));
        if line.as_ref().is_none_or(|line| line.line_power_fraction < MAX_MEAN_LINE_FRACTION)
            && features::excess_autocorrelation(&stream) > MIN_MEAN_AUTOCORRELATION
            && let Some((fitted_times, carrier)) = self.find_carrier_in_mean()
        {
            (times, self.fine_carrier) = (fitted_times, Some(carrier));
        } else if let Some(line) = line.as_ref().filter(|line| line.is_significant()) {
            self.fine_carrier = Some(self.resolve_carrier(line, &times));
        }
        let fine_phase = self.fine_carrier.as_ref().map(|fine| fine.phase.clone());
        Some(match fine_phase.or(line.map(|line| line.phase)) {
            Some(phase) => self.remove_phase(phase, &times),
            None => self,
        })
    }

    /// Removes `phase`, in cycles against the index of the symbols at `times`.
    fn remove_phase(self, phase: Curve, times: &[f64]) -> Self {
        let phase = phase.rescale_time(times[0], mean_period(times));
        let spectrum = Spectrum::with_preparation(self.frame.view(), &|row| {
            derotate(row, &self.coarse_phase);
            derotate(row, &phase);
        });
        let residual = phase.mean_slope(self.frame.samples() as f64);
        Self { spectrum, carrier: self.carrier + residual, ..self }
    }

    /// The mean density over one symbol rate, in the capture's units.
    pub(super) fn power_density(&self) -> f64 {
        measure_power_density(&self.segment.baseband, &self.spectrum, 0.0, self.rate)
    }

    /// The input of [`Shape::fit`].
    pub(super) fn estimate_psd(&self) -> Vec<f64> {
        pulse_shape::estimate_psd(&self.spectrum, self.rate)
    }

    pub(super) fn demodulate(&self, shape: Shape) -> Option<Demodulated> {
        let times = self.estimate_times(shape)?;
        let filtered = shape.apply_matched_filter(&self.spectrum, self.rate);
        let symbols = filtered.interpolate(&times);
        let snr = *pulse_shape::estimate_snr(&self.estimate_psd(), shape).end();
        let active = ActiveSymbols::detect(&symbols, snr)?;
        let times = &times[active.extent.clone()];
        let mut symbols = symbols.view().window(active.extent.clone()).to_frame();
        let period = mean_period(times);
        let mid_times: Vec<f64> = times.iter().map(|time| time + period / 2.0).collect();
        let mut midpoints = filtered.interpolate(&mid_times);
        let fine = self.fine_carrier.as_ref();
        let rotation = fine.map_or(0.0, Carrier::rotation);
        if rotation != 0.0 {
            let rows = symbols.rows_mut().chain(midpoints.rows_mut());
            rows.for_each(|row| derotate(row, &Curve::line(0.0, rotation)));
        }
        let repeats = find_patterns(symbols.view());
        if repeats.novel_count() < MIN_SYMBOLS {
            return None;
        }
        // Gain control and the equaliser would follow the data, and not the channel.
        let are_unequal = |symbols: &Frame| {
            symbols.antennas() == 1
                && UnequalClusters::find(&repeats.select_novel(symbols.row(0))).is_some()
        };
        let mut is_resolved = are_unequal(&symbols);
        if !is_resolved {
            normalise_gain(&mut symbols, &mut midpoints, &repeats);
            is_resolved = are_unequal(&symbols);
        }

        let midpoint_powers = (fine.filter(|fine| fine.line().order == 2))
            .map(|_| measure_midpoint_powers(&symbols, &midpoints));
        let mut refined = None;
        if !is_resolved
            && let Some(equalised) = self.equalise_symbols(&symbols, &midpoints, &repeats)
        {
            symbols = equalised;
            refined = self.refine_carrier(&mut symbols, times, rotation, &repeats);
        }

        let stream = extract_dominant_stream(&symbols);
        let novel = repeats.select_novel(&stream);
        let kurtosis = negative_excess_kurtosis(&novel);
        let autocorrelation = features::excess_autocorrelation(&novel);
        let family = select_family(Statistics::Symbols(&SymbolStatistics {
            symbol_count: novel.len(),
            kurtosis,
            autocorrelation,
            line: fine.map(Carrier::line),
            equalised_line: refined.as_ref().map(Carrier::line),
            midpoints: midpoint_powers,
            sideband_balance: measure_sideband_balance(&self.spectrum, self.rate),
            has_tone_pair: self.segment.has_tone_pair(),
            channel_kurtoses: OnDemand(&|| {
                let [centres, midpoints] = [times, &mid_times].map(|t| repeats.select_novel(t));
                measure_channel_kurtoses(self.segment, [&centres, &midpoints])
            }),
            level_ratio: OnDemand(&|| measure_level_ratio(self.segment, times, &stream)),
        }))?;
        let baseband = &self.segment.baseband;
        let residual = refined.as_ref().map_or(0.0, |c| c.phase.mean_slope(times.len() as f64));
        let carrier = baseband.centre + (self.carrier + residual / period) * baseband.rate;
        let best = refined.as_ref().or(fine);
        let to_segment = |(span, symbols)| SymbolSegment {
            span,
            carrier,
            receiver_offsets: (self.segment.receiver_offsets.as_ref())
                .map(|offsets| offsets.decimate(period)),
            has_carrier_estimate: best.is_some(),
            format: best.map_or_else(SymbolFormat::default, Carrier::format),
            symbols,
        };
        Some(Demodulated {
            family,
            rate: baseband.rate / period,
            carrier,
            novel_count: novel.len(),
            negative_excess_kurtosis: kurtosis,
            line_power_fraction: best.map_or(0.0, |best| best.line_power_fraction),
            has_distinct_points: is_resolved,
            autocorrelation,
            symbol_segments: active.split(baseband, times, &symbols).map(to_segment).collect(),
        })
    }

    fn equalise_symbols(
        &self,
        symbols: &Frame,
        midpoints: &Frame,
        repeats: &Repetitions,
    ) -> Option<Frame> {
        let novel = repeats.select_novel_frame(symbols.view());
        // Real symbols keep their modulus when a second path is in quadrature, so they need their
        // own cost function.
        let is_real = self.fine_carrier.as_ref().is_some_and(|fine| fine.line().order <= 4)
            && novel.rows().any(features::is_improper);
        match symbols.antennas() {
            1 => Frame::new(equalise(symbols.row(0), midpoints.row(0), is_real, repeats)?, 1).ok(),
            _ => cancel_multipath(symbols, &novel, is_real),
        }
    }

    /// Removes the carrier again, since multipath may have hidden its line or disturbed its phase.
    /// `rotation`, in cycles per symbol, has been removed from `symbols` but not from the spectrum.
    fn refine_carrier(
        &self,
        symbols: &mut Frame,
        times: &[f64],
        rotation: f64,
        repeats: &Repetitions,
    ) -> Option<Carrier> {
        let mut line = find_power_line(&extract_dominant_stream(symbols), repeats)
            .filter(|line| line.is_significant())?;
        symbols.rows_mut().for_each(|row| derotate(row, &line.phase));
        line.phase = line.phase.map(|t, phase| phase + rotation * t);
        Some(self.resolve_carrier(&line, times))
    }
}

/// The mean density of a `spectrum` of `baseband` over `width` around `centre`, in the capture's units.
pub(super) fn measure_power_density(
    baseband: &Baseband,
    spectrum: &Spectrum,
    centre: f64,
    width: f64,
) -> f64 {
    spectrum.density(centre, width) * baseband.amplitude_scale.powi(2)
        / (spectrum.sample_count() as f64 * baseband.rate)
}

pub(super) fn mean_period(times: &[f64]) -> f64 {
    (times[times.len() - 1] - times[0]) / (times.len() - 1) as f64
}

/// The spectrum of `frame` without `phase`.
pub(super) fn remove_carrier(phase: &Curve, frame: FrameView<'_>) -> Spectrum {
    Spectrum::with_preparation(frame, &|row| derotate(row, phase))
}

/// The spectrum of `frame` without about `phase`, and the exact phase that was removed. A constant
/// frequency is rounded to a bin of its present `spectrum`, if that is precise enough at this symbol
/// `rate`, and then needs no transform.
pub(super) fn centre_spectrum(
    frame: FrameView<'_>,
    spectrum: &Spectrum,
    phase: Curve,
    rate: f64,
) -> (Spectrum, Curve) {
    /// In symbol rates. Half of it leaves intersymbol interference under −50 dB.
    const MAX_BIN_WIDTH: f64 = 1.0 / 512.0;
    let size = spectrum.size() as f64;
    if !phase.is_linear() || size * rate * MAX_BIN_WIDTH < 1.0 {
        return (remove_carrier(&phase, frame), phase);
    }
    let bin = (phase.mean_slope(1.0) * size).round();
    (spectrum.recentre(bin as isize), Curve::line(0.0, bin / size))
}
