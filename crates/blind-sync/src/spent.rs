//! Explained energy is spent: what an accepted signal predicts, in its own band and as side lobes,
//! I/Q image, harmonics and spurs, is the floor that every later candidate must exceed.

use std::ops::Range;

use mimo_dsp::stats::max_by_score;

use crate::band::Band;
use crate::candidate::SignalCandidate;
use crate::coherence::is_coherent;
use crate::detection::PreparedWindow;
use crate::signal::Signal;
use crate::sort::sort_by_key;
use crate::span::{covered_length, intersect_spans, length};

/// The power in one band during some spans of a window, noise included.
#[derive(Clone, Debug)]
pub(crate) struct Emission {
    pub(crate) spans: Vec<Range<u64>>,
    pub(crate) band: Band,
    pub(crate) power: f64,
    /// The side-lobe mask one bandwidth from the centre, relative to the in-band density.
    sidelobe_level: f64,
}

/// The emissions of one window that are explained.
#[derive(Clone)]
pub(crate) struct SpentEnergy<'a> {
    window: &'a PreparedWindow,
    emissions: Vec<Emission>,
}

/// The side lobes of rectangular pulses (−9 dB, and a margin of 4 dB), and the spectral regrowth of
/// shaped ones in a saturated amplifier (−17 dB). Both fall as 1/f².
const UNSHAPED_SIDELOBE_LEVEL: f64 = 0.3;
const SHAPED_SIDELOBE_LEVEL: f64 = 0.02;
/// A fitted roll-off above this may be an unshaped pulse.
const MAX_SHAPED_ROLLOFF: f64 = 0.8;
/// A receiver's I/Q image (−17 dB) and its spurs (−20 dB), relative to their source.
const IMAGE_LEVEL: f64 = 0.02;
const SPUR_LEVEL: f64 = 0.01;
/// A copy of its source has at most this fraction of its power (−3 dB). Harmonic k of a hard limiter
/// has 1/k², which a measurement may exceed by this factor.
const MAX_COPY_LEVEL: f64 = 0.5;
const HARMONIC_MARGIN: f64 = 4.0;
/// The multiples of the carrier at which a copy may lie. Clipping I and Q gives −3, 5, −7 and so
/// on; a real signal has both signs.
const COPY_ORDERS: [i32; 17] = [-1, -3, 3, 5, -5, -7, 7, 9, -9, -11, 11, 13, -13, -15, 15, 2, -2];
/// Only this many of the strongest predicted copies are tested.
const MAX_COHERENCE_TESTS: usize = 4;
/// Unscrambled data concentrate the power of a signal, so a part of its band may have all of it,
/// and a measurement this multiple.
const IN_BAND_MARGIN: f64 = 2.0;
/// One band is inside another with this overlap.
const INSIDE_OVERLAP: f64 = 0.5;
/// A band of at most this many spectrogram bins is a line, and says nothing about a wider band.
const MAX_LINE_BINS: f64 = 4.0;
/// A source predicts its whole power for an emission that it accompanies for this fraction of the
/// time, since the detector's edges are coarse.
const MIN_TIME_OVERLAP: f64 = 0.6;

impl Emission {
    pub(crate) fn new(spans: Vec<Range<u64>>, band: Band, density: f64) -> Self {
        Self { spans, band, power: density * band.width(), sidelobe_level: UNSHAPED_SIDELOBE_LEVEL }
    }

    pub(crate) fn from_signal(signal: &Signal) -> Self {
        let mut emission = Self::new(signal.bursts.clone(), signal.band, signal.power_density);
        if signal.shape.is_some_and(|shape| shape.rolloff() <= MAX_SHAPED_ROLLOFF) {
            emission.sidelobe_level = SHAPED_SIDELOBE_LEVEL;
        }
        emission
    }

    /// The fraction of `spans` during which it is on.
    pub(crate) fn measure_activity(&self, spans: &[Range<u64>]) -> f64 {
        let active: u64 = spans.iter().map(|span| covered_length(span, &self.spans)).sum();
        active as f64 / spans.iter().map(length).sum::<u64>().max(1) as f64
    }

    /// Its power, as far as it accompanies `other`.
    fn compute_simultaneous_power(&self, other: &Self) -> f64 {
        self.power * (self.measure_activity(&other.spans) / MIN_TIME_OVERLAP).min(1.0)
    }

    /// The factor by which `band` collects more than one of this emission's bandwidths. A narrower
    /// band may still hold a whole lobe's power, as one line.
    fn count_lobes(&self, band: Band) -> f64 {
        (band.width() / self.band.width()).max(1.0)
    }

    /// The fraction of its power that side lobes of this `level` put into `band`.
    fn predict_sidelobes(&self, band: Band, level: f64) -> f64 {
        let distance = (band.distance(self.band) / self.band.width()).max(1.0);
        level * self.count_lobes(band) / (distance * distance)
    }

    /// Whether its copy of this `order` lies in `band`.
    fn has_copy_in(&self, band: Band, order: i32) -> bool {
        let copy = Band::around(f64::from(order) * self.band.centre(), self.band.width());
        copy.overlaps(band, INSIDE_OVERLAP)
    }
}

impl<'a> SpentEnergy<'a> {
    pub(crate) fn new(window: &'a PreparedWindow) -> Self {
        Self { window, emissions: Vec::new() }
    }

    pub(crate) fn emissions(&self) -> &[Emission] {
        &self.emissions
    }

    pub(crate) fn spend(&mut self, emission: Emission) {
        self.emissions.push(emission);
    }

    /// Spends the measured power of `band` during the sorted `spans`.
    pub(crate) fn spend_region(&mut self, band: Band, spans: Vec<Range<u64>>) {
        let min_width = MAX_LINE_BINS / self.window.fft_size() as f64;
        let band = Band::around(band.centre(), band.width().max(min_width));
        let density = self.window.measure_density(band, &spans);
        self.spend(Emission::new(spans, band, density));
    }

    /// The power that the spent emissions predict for `emission` within their own bands.
    pub(crate) fn predict_in_band_power(&self, emission: &Emission) -> f64 {
        let (band, bin_count) = (emission.band, self.window.fft_size() as f64);
        let predict = |source: &Emission| {
            let overlap = source.band.overlap(band);
            let is_line = (source.band.width() * bin_count).round() <= MAX_LINE_BINS;
            if overlap == 0.0 || (is_line && source.count_lobes(band) > MAX_LINE_BINS) {
                return 0.0;
            }
            let fraction = match source.band.overlaps(band, INSIDE_OVERLAP) {
                true => IN_BAND_MARGIN,
                false => overlap / source.band.width(),
            };
            fraction * source.compute_simultaneous_power(emission)
        };
        self.emissions.iter().map(predict).sum()
    }

    /// Whether `candidate` is an artifact: under the predicted floor with no clear symbols to show
    /// otherwise, or a copy of a spent emission.
    pub(crate) fn explains_candidate(&self, candidate: &SignalCandidate) -> bool {
        let emission = Emission::from_signal(&candidate.signal);
        let is_artifact = (!candidate.is_clear()
            && self.predict_artifact_power(candidate, &emission) > emission.power)
            || self.is_copy(&emission);
        tracing::debug!(band = ?emission.band, waveform = ?candidate.signal.waveform, is_artifact, "compared with the spent energy");
        is_artifact
    }

    /// The most power that the side lobes, images and spurs of the spent emissions give `candidate`.
    fn predict_artifact_power(&self, candidate: &SignalCandidate, emission: &Emission) -> f64 {
        let band = emission.band;
        // A few lines of any periodic signal resemble correlated symbols.
        let may_be_spur = candidate.is_unmodulated() || candidate.metrics.is_autocorrelated;
        let predict = |source: &Emission| {
            let image = if source.has_copy_in(band, -1) { IMAGE_LEVEL } else { 0.0 };
            let spurs = if may_be_spur { SPUR_LEVEL * source.count_lobes(band) } else { 0.0 };
            let fraction = source.predict_sidelobes(band, source.sidelobe_level) + image + spurs;
            // A line inside a wide signal does not cause it, and no artifact exceeds its source.
            let is_inside = band.overlap(source.band) > 0.0 && !may_be_spur;
            let limit = if is_inside { UNSHAPED_SIDELOBE_LEVEL } else { 1.0 };
            fraction.min(limit) * source.compute_simultaneous_power(emission)
        };
        self.emissions.iter().map(predict).sum()
    }

    /// Whether `emission` lies where a spent one predicts a copy of itself that strong, and is
    /// coherent with it.
    pub(crate) fn is_copy(&self, emission: &Emission) -> bool {
        let band = emission.band;
        let mut predictions: Vec<(f64, &Emission, i32)> = Vec::new();
        for source in &self.emissions {
            if emission.power > MAX_COPY_LEVEL * source.power
                || source.band.overlaps(band, INSIDE_OVERLAP)
            {
                continue;
            }
            let harmonics =
                COPY_ORDERS.into_iter().filter(|&order| source.has_copy_in(band, order));
            let levels = harmonics.map(|order| (HARMONIC_MARGIN / f64::from(order * order), order));
            let sidelobes = (source.predict_sidelobes(band, UNSHAPED_SIDELOBE_LEVEL), 1);
            let power = source.compute_simultaneous_power(emission);
            let powers =
                levels.chain([sidelobes]).map(|(level, order)| (level * power, source, order));
            predictions.extend(powers.filter(|&(power, ..)| power > emission.power));
        }
        sort_by_key(&mut predictions, |&(power, ..)| -power);
        predictions.into_iter().take(MAX_COHERENCE_TESTS).any(|(_, source, order)| {
            let common = intersect_spans(&emission.spans, &source.spans);
            max_by_score(common, |span| length(span) as f64).is_some_and(|span| {
                is_coherent(self.window.frame.view(), span, [source.band, band], order)
            })
        })
    }
}
