//! Digital down-conversion of one track's band.

use std::borrow::Cow;
use std::f64::consts::TAU;
use std::ops::Range;

use mimo_core::{C32, C64, Frame};
use mimo_dsp::phase::wrap_cycles;
use mimo_dsp::{Spectrum, taper, vector};

use super::baseband::Baseband;
use super::context::TrackContext;
use crate::band::Band;

/// The samples from which a track's bursts are read.
pub(super) struct Channel<'a> {
    pub(super) context: &'a TrackContext<'a>,
    /// The window itself, or for a narrow track a decimated band of it.
    frame: Cow<'a, Frame>,
    /// Samples of `frame` per sample of the window, and the window's frequency that is zero in it.
    rate: f64,
    centre: f64,
}

/// A low-pass filter and its output rate, in multiples of the detected bandwidth.
#[derive(Clone, Copy)]
pub(super) struct ChannelFilter {
    passband: f64,
    stopband: f64,
    oversampling: f64,
}

impl ChannelFilter {
    /// The band with the noise on each side, at a rate at which squaring does not alias.
    pub(super) const WIDE: Self = Self { passband: 1.3, stopband: 1.55, oversampling: 3.2 };
    /// The band alone, with a noise bandwidth of about the detected one.
    pub(super) const NARROW: Self = Self { passband: 0.4, stopband: 0.6, oversampling: 2.0 };
}

/// A track is first decimated from the window's shared transform if it is narrower than this, in
/// cycles per sample, and active for at least one part in this many of the window.
const MAX_DECIMATED_WIDTH: f64 = 1.0 / 32.0;
const MAX_IDLE_RATIO: u64 = 4;
/// A span is read with this many inverse bandwidths on each side, for the filter's transient; the
/// outermost are tapered, which limits the spectral leakage of a strong adjacent signal.
const MARGIN: f64 = 8.0;
const TAPER_LENGTH: f64 = 2.0;
/// Up to this bandwidth, in cycles per sample, the Nyquist band holds one symbol rate to each side.
const MAX_UNFILTERED_WIDTH: f64 = 0.5;

impl<'a> Channel<'a> {
    pub(super) fn new(context: &'a TrackContext<'a>) -> Self {
        let (window, track, band) = (context.window, context.track, context.track.band());
        let reaches = track.regions.iter().map(|region| {
            region.band.distance(band) + ChannelFilter::WIDE.stopband * region.band.width()
        });
        let half_width = reaches.fold(0.0, f64::max);
        if band.width() > MAX_DECIMATED_WIDTH
            || MAX_IDLE_RATIO * track.duration() < window.sample_count()
        {
            return Self { context, frame: Cow::Borrowed(&window.frame), rate: 1.0, centre: 0.0 };
        }
        let (spectrum, stopband) = (window.spectrum(), 1.2 * half_width);
        let bin = (band.centre() * spectrum.size() as f64).round();
        let decimated = spectrum.downconvert(bin as isize, stopband, 2.0 * stopband, &|f| {
            taper(f, half_width, stopband)
        });
        let (frame, centre) = (decimated.view().to_frame(), bin / spectrum.size() as f64);
        Self { context, frame: Cow::Owned(frame), rate: decimated.rate(), centre }
    }

    /// The track's band during `span`, at unit power, without the adjacent signals and without the
    /// frequencies that the settings exclude.
    pub(super) fn read_baseband(&self, span: &Range<u64>, filter: ChannelFilter) -> Baseband {
        let TrackContext { window, track, settings, surroundings, .. } = self.context;
        let region = track.find_region(span);
        let (width, scaled_width) = (region.band.width(), region.band.width() / self.rate);
        let Range { start, end } = self.to_indices(span);
        let margin = (MARGIN / scaled_width) as usize;
        let first = start.saturating_sub(margin);
        let padded = self.frame.view().window(first..end + margin);
        let taper_length = (TAPER_LENGTH / scaled_width) as usize;
        let spectrum = Spectrum::with_preparation(padded, &|row| taper_ends(row, taper_length));
        let bin_width = self.rate / spectrum.size() as f64;
        let bin = (wrap_cycles(region.band.centre() - self.centre) / bin_width).round();
        let centre = wrap_cycles(self.centre + bin * bin_width);
        let limits = match window.front_end.is_real {
            true => settings.band.within(Band::REAL).unwrap_or(settings.band),
            false => settings.band,
        };
        let response = |f: f64| {
            let frequency = centre + f * self.rate;
            let is_allowed =
                limits == Band::COMPLEX || (limits.low..limits.high).contains(&frequency);
            let gain = taper(f / scaled_width, filter.passband, filter.stopband);
            f64::from(is_allowed) * gain * surroundings.interpolate_gain(frequency)
        };
        let (stopband, min_rate) =
            (filter.stopband * scaled_width, filter.oversampling * scaled_width);
        let shifted = spectrum.downconvert(bin as isize, stopband, min_rate, &response);

        let [from, to] =
            [start, end].map(|i| ((i - first) as f64 * shifted.rate()).round() as usize);
        let mut frame = shifted.view().window(from..to).to_frame();
        let amplitude = vector::mean_power(frame.as_slice()).sqrt();
        let amplitude = if amplitude > f32::MIN_POSITIVE.into() { amplitude } else { 1.0 };
        let gain = amplitude.recip() as f32;
        frame.as_mut_slice().iter_mut().for_each(|z| *z *= gain);

        let (rate, amplitude_scale) =
            (shifted.rate() * self.rate, window.front_end.amplitude_scale * amplitude);
        let mixer_phase = self.centre * first as f64 / self.rate + centre * from as f64 / rate;
        let dc_gain =
            C64::from_polar(f64::from(region.is_continuous) / amplitude_scale, -TAU * mixer_phase);
        let dc_offsets = window.front_end.dc_offsets.iter().map(|dc| dc * dc_gain).collect();
        let (span, width) = (span.clone(), width / rate);
        Baseband { frame, span, rate, centre, width, amplitude_scale, dc_offsets }
    }

    /// The samples of `span` for a matched filter, which needs no channel filter before it unless
    /// there is something to exclude, or too little oversampling. They have no DC offsets.
    pub(super) fn read_for_matched_filter(&self, span: &Range<u64>) -> Baseband {
        let TrackContext { window, track, settings, surroundings, .. } = self.context;
        let width = track.find_region(span).band.width() / self.rate;
        if surroundings.has_adjacent_signal()
            || window.front_end.is_real
            || settings.band != Band::COMPLEX
            || width > MAX_UNFILTERED_WIDTH
        {
            return self.read_baseband(span, ChannelFilter::WIDE);
        }
        let mut frame = self.frame.view().window(self.to_indices(span)).to_frame();
        frame.rows_mut().for_each(|row| taper_ends(row, (TAPER_LENGTH / width) as usize));
        let (span, amplitude_scale) = (span.clone(), window.front_end.amplitude_scale);
        let Self { rate, centre, .. } = *self;
        Baseband { frame, span, rate, centre, width, amplitude_scale, dc_offsets: Vec::new() }
    }

    fn to_indices(&self, span: &Range<u64>) -> Range<usize> {
        let to_index =
            |sample: u64| ((sample as f64 * self.rate).round() as usize).min(self.frame.samples());
        to_index(span.start)..to_index(span.end)
    }
}

fn taper_ends(row: &mut [C32], max_length: usize) {
    let length = max_length.min(row.len() / 16);
    for n in 0..length {
        let gain = taper((length - n) as f64, 0.0, length as f64 + 1.0) as f32;
        row[n] *= gain;
        row[row.len() - 1 - n] *= gain;
    }
}
