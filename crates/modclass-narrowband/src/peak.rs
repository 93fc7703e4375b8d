//! Identifies the signal at a spectrum's peak, by trying the bands that it may occupy.

use std::cell::OnceCell;

use mimo_core::{C32, FrameView};
use mimo_dsp::Spectrum;
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::stats::{negative_excess_kurtosis, quantile};

use crate::band::{Band, Region, count_samples};
use crate::channel::{Channel, select_block_length};
use crate::classify::{Scope, classify_channel};
use crate::detection::bursts::detect_bursts;
use crate::detection::profile::Profile;
use crate::detection::spectrogram::Spectrogram;
use crate::modulation::Modulation;
use crate::screening::excludes_all_models;
use crate::signal::Signal;

/// The tones of FSK are within this ratio of each other (−11 dB).
const TONE_RATIO: f32 = 0.08;
/// A floor at this fraction of the peak (−18 dB) cuts off distortion and coloured noise.
const TIGHT_FLOOR_RATIO: f32 = 0.016;
/// The sidebands of a carrier are sought down to this ratio (−27 dB).
const SIDEBAND_RATIO: f32 = 0.002;
/// Lobes are one signal's if the median level across them is this fraction (−15 dB) of the peak,
const MIN_FILLED_RATIO: f32 = 0.03;
/// and this multiple of the floor.
const MIN_FILLED_SNR: f32 = 3.0;
/// A result without symbols is checked in bands that are wider by these factors, since sidebands
/// below the noise may hold a message or a clock.
const WIDENING_FACTORS: [f64; 2] = [1.7, 5.0];
/// Bands whose edges differ by less than this fraction of their width give the same result.
const BAND_TOLERANCE: f64 = 0.12;
/// A lobe of at most this many bins is measured again, with `ZOOM_BINS` bins.
const MAX_UNRESOLVED_BINS: f64 = 12.0;
const ZOOM_BINS: usize = 48;
/// Each of those averages at least this many bins of the full transform.
const MIN_ZOOM_AVERAGES: f64 = 8.0;
/// A recording of this many blocks is filtered block by block, unless its transform is at hand.
const MIN_BLOCK_COUNT: usize = 4;
/// An excerpt shows another modulation only if one burst has this many channel samples.
const MIN_PROBE_BURST_SAMPLES: usize = 1024;
/// A burst of fewer channel samples is an impulse: it cannot hold 32 symbols.
const MIN_BURST_SAMPLES: usize = 80;
/// The negative excess kurtosis is 0 for noise, and 0.35 or more for QAM at an SNR of 10 dB.
const MAX_NOISE_KURTOSIS: f64 = 0.2;
/// A recording shows no symbols with fewer samples each.
const MIN_SAMPLES_PER_SYMBOL: f64 = 1.5;
/// Below this SNR, FM and PM are not told from keying.
const MIN_ANGLE_MODULATION_SNR_DB: f64 = 6.0;

/// How much structure a result explains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Specificity {
    Nothing,
    Carrier,
    Message,
    Symbols,
}

fn measure_specificity(signals: &[Signal]) -> Specificity {
    match signals.iter().max_by_key(|signal| count_samples(&signal.bursts)).map(|s| s.modulation) {
        None => Specificity::Nothing,
        Some(Modulation::Cw) => Specificity::Carrier,
        Some(Modulation::Fm | Modulation::Pm | Modulation::Am) => Specificity::Message,
        Some(_) => Specificity::Symbols,
    }
}

/// The band of the signal at the peak: its lobe, with the lobes that a continuous spectrum joins to
/// it. The lines of a preamble are so kept with their packet.
pub fn find_outer_band(profile: &Profile) -> Band {
    let (lobes, lobe) =
        (profile.find_band(TONE_RATIO, profile.floor), profile.find_band(1.0, profile.floor));
    let threshold = (MIN_FILLED_RATIO * profile.peak_level()).max(MIN_FILLED_SNR * profile.floor);
    let is_filled = quantile(&profile.list_levels(lobes), 0.4) as f32 > threshold;
    if is_filled && profile.has_line() { lobes } else { lobe }
}

/// Samples, with their transform once a band is filtered.
pub struct Recording<'a> {
    pub samples: &'a [C32],
    spectrum: OnceCell<Spectrum>,
    noise_density: f32,
    /// The spectrogram's bin width.
    resolution: f64,
    limits: Band,
}

impl<'a> Recording<'a> {
    pub fn new(samples: &'a [C32], spectrogram: &Spectrogram, limits: Band) -> Self {
        let (noise_density, resolution) =
            (spectrogram.noise_density, (spectrogram.bin_count() as f64).recip());
        Self { samples, spectrum: OnceCell::new(), noise_density, resolution, limits }
    }

    fn spectrum(&self) -> &Spectrum {
        self.spectrum.get_or_init(|| Spectrum::new(FrameView::single(self.samples)))
    }

    /// The signals at the peak of `profile`, outside the `explained` regions. A band that reaches
    /// the centre of a `rejected` one, or that `is_excluded`, is not tried. The most specific result wins.
    pub fn identify_peak(
        &self,
        profile: &Profile,
        explained: &[Region],
        rejected: &[Band],
        is_excluded: &dyn Fn(Band, Scope) -> bool,
    ) -> Vec<Signal> {
        let (mut tried, mut best) = (Vec::<Band>::new(), Vec::new());
        let mut try_band = |band: Band, scope: Scope, best: &mut Vec<Signal>| {
            let is_new =
                scope == Scope::Tones || !tried.iter().any(|&other| is_similar(band, other));
            let is_free = !rejected.iter().any(|other| band.contains(other.centre));
            if is_new && is_free && measure_specificity(best) < Specificity::Symbols {
                tried.push(band);
                let band = self.refine_band(band);
                if is_excluded(band, scope) {
                    return;
                }
                let signals = self.classify_band(band, scope, profile, explained);
                if measure_specificity(&signals) > measure_specificity(best) {
                    *best = signals;
                }
            }
        };
        if !profile.has_signal() {
            try_band(self.limits, Scope::Lobes, &mut best);
            return best;
        }
        let is_lobe_apart = find_outer_band(profile) == profile.find_band(1.0, profile.floor);
        for floor in [profile.floor, profile.median] {
            let (lobes, lobe) =
                (profile.find_band(TONE_RATIO, floor), profile.find_band(1.0, floor));
            try_band(
                lobes,
                if is_similar(lobes, lobe) { Scope::Lobe } else { Scope::Lobes },
                &mut best,
            );
            if is_lobe_apart && measure_specificity(&best) < Specificity::Message {
                try_band(lobe, Scope::Lobe, &mut best);
            }
        }
        let floor = (TIGHT_FLOOR_RATIO * profile.peak_level()).max(profile.median);
        let tones = profile.find_band(TONE_RATIO, floor);
        if !is_similar(tones, profile.find_band(1.0, floor)) {
            try_band(tones, Scope::Tones, &mut best);
        }
        if profile.has_line() && measure_specificity(&best) < Specificity::Message {
            try_band(profile.find_band(SIDEBAND_RATIO, profile.floor), Scope::Lobes, &mut best);
        }
        for factor in WIDENING_FACTORS {
            let is_carrier = measure_specificity(&best) == Specificity::Carrier;
            if let Some(signal) =
                best.first().filter(|_| is_carrier || factor == WIDENING_FACTORS[0])
            {
                let width = (factor * signal.band.width).min(self.limits.width);
                try_band(Band { width, ..signal.band }, Scope::Lobes, &mut best);
            }
        }
        best
    }

    /// Whether this excerpt has a long burst at the peak of `profile`, and no model explains it.
    pub fn is_other_signal(&self, profile: &Profile, rejected: &[Band]) -> bool {
        let (channel, noise_power) =
            self.filter_band(profile.find_band(TONE_RATIO, profile.floor), Scope::Lobes, profile);
        let bursts = detect_bursts(&channel, noise_power, &[]);
        bursts.iter().any(|burst| burst.len() >= MIN_PROBE_BURST_SAMPLES)
            && self.identify_peak(profile, &[], rejected, &|_, _| false).is_empty()
    }

    /// Whether the bursts of this excerpt in `band` exclude every model.
    pub fn excludes_all_models(&self, band: Band, scope: Scope, profile: &Profile) -> bool {
        let (channel, noise_power) = self.filter_band(band, scope, profile);
        excludes_all_models(&channel, &detect_bursts(&channel, noise_power, &[]))
    }

    /// Whether `band` is Gaussian outside the `explained` regions, as a receiver's coloured noise is.
    pub fn is_noise(&self, profile: &Profile, band: Band, explained: &[Region]) -> bool {
        let (channel, noise_power) = self.filter_band(band, Scope::Lobe, profile);
        let bursts = detect_bursts(&channel, noise_power, explained);
        let longest = bursts.into_iter().max_by_key(|burst| burst.len());
        longest.is_none_or(|burst| {
            burst.len() < MIN_BURST_SAMPLES
                || negative_excess_kurtosis(&channel.samples[burst]) < MAX_NOISE_KURTOSIS
        })
    }

    /// Narrows a `band` that the spectrogram does not resolve, unless it is a carrier's.
    fn refine_band(&self, band: Band) -> Band {
        let (step, length) = (band.width / ZOOM_BINS as f64, self.samples.len() as f64);
        if band.width > MAX_UNRESOLVED_BINS * self.resolution || step * length < MIN_ZOOM_AVERAGES {
            return band;
        }
        let centres = (0..ZOOM_BINS).map(|i| band.centre - band.width / 2.0 + i as f64 * step);
        let density = |centre| (self.spectrum().density(wrap_cycles(centre), step) / length) as f32;
        let profile =
            Profile::new(centres.map(density).collect(), band, Band::FULL, self.noise_density);
        if profile.has_line() { band } else { profile.find_band(TONE_RATIO, self.noise_density) }
    }

    /// The channel, and an upper estimate of its noise power.
    fn filter_band(&self, band: Band, scope: Scope, profile: &Profile) -> (Channel<'a>, f64) {
        let gain = |f| if scope == Scope::Tones { profile.compute_wiener_gain(f) } else { 1.0 };
        // The Wiener filter's impulse response is longer than the blocks' overlap.
        let is_in_blocks = self.spectrum.get().is_none()
            && scope != Scope::Tones
            && self.samples.len() >= MIN_BLOCK_COUNT * select_block_length(band);
        let spectrum = (!is_in_blocks).then(|| self.spectrum());
        let channel = Channel::new(self.samples, spectrum, band, self.noise_density.into(), &gain);
        let noise_power = channel.noise_power * f64::from(profile.median / self.noise_density);
        (channel, noise_power)
    }

    fn classify_band(
        &self,
        band: Band,
        scope: Scope,
        profile: &Profile,
        explained: &[Region],
    ) -> Vec<Signal> {
        // The Wiener filter is first: it computes the transform, so both channels have one rate.
        let tones = (scope == Scope::Tones).then(|| self.filter_band(band, scope, profile).0);
        let (channel, noise_power) = self.filter_band(band, Scope::Lobe, profile);
        let bursts = detect_bursts(&channel, noise_power, explained);
        let channel = tones.unwrap_or(channel);
        tracing::trace!(?band, ?scope, channel.rate, burst_count = bursts.len(), "channel");
        let fits = classify_channel(&channel, &bursts, scope, noise_power);
        let signals = fits.into_iter().map(|fit| fit.into_signal(&channel));
        signals.filter(|signal| is_plausible(signal, scope)).collect()
    }
}

fn is_plausible(signal: &Signal, scope: Scope) -> bool {
    let rate = signal.symbol_rate.unwrap_or(0.0);
    let is_angle = matches!(signal.modulation, Modulation::Fm | Modulation::Pm);
    MIN_SAMPLES_PER_SYMBOL * rate < 1.0
        && (!is_angle || signal.snr_db > MIN_ANGLE_MODULATION_SNR_DB)
        && (scope != Scope::Tones
            || (signal.frequency_deviation > Some(rate) && !signal.symbols.is_empty()))
}

fn is_similar(a: Band, b: Band) -> bool {
    let edge_distance = wrap_cycles(a.centre - b.centre).abs() + (a.width - b.width).abs() / 2.0;
    edge_distance < BAND_TOLERANCE * a.width.max(b.width)
}
