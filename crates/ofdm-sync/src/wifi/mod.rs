//! Wi-Fi packets of 802.11a/g, n, ac and ax.
//!
//! The L-STF's autocorrelation finds candidates at the capture's own rate. The first whose SIG
//! fields decode gives a channel, which is then converted to 20 MS/s and searched as a whole. Times
//! and rates in this module are nominal: at half the clock, "20 MS/s" is 10 MS/s.

mod bonding;
mod data_field;
mod detail;
mod header;
mod kernels;
mod long_training;
mod packet;
mod preamble;
mod short_training;
mod signal_field;
mod tones;
mod tracking;
mod training;
mod tuning;

use mimo_core::{C64, Frame, FrameView, to_c32};
use mimo_dsp::vector::{dot, sum_and_peaks};

use self::detail::DetailBudget;
use self::packet::Channel;
use self::preamble::{decode_preambles, find_preambles};
use self::short_training::{PERIOD, ShortTraining, detect_short_training};
use self::tuning::Tuning;
use crate::coarse_spectrum::CoarseSpectrum;
use crate::resample::Resampler;
use crate::transmission::Transmission;

/// The channel widths in Hz at the full, the half and the quarter clock.
const CHANNEL_WIDTHS: [f64; 3] = [20e6, 10e6, 5e6];
/// The sample rates that are tried where none is given, in MS/s: those of common receivers.
const COMMON_SAMPLE_RATES: [f64; 12] =
    [20.0, 40.0, 25.0, 80.0, 30.72, 61.44, 50.0, 100.0, 30.0, 60.0, 56.0, 160.0];
/// The samples in which a channel is sought at a guessed rate or centre. This bounds the time that
/// other signals lose.
const SPECULATIVE_SAMPLE_COUNT: usize = 1 << 18;
/// A channel's width relative to the sample rate. At the upper bound its 53 subcarriers just fit.
const WIDTH_RANGE: std::ops::RangeInclusive<f64> = 0.004..=64.0 / 53.0;
/// The failed acquisitions after which a search ends: a constant, plus one per so many samples.
const MAX_FAILURES: (usize, usize) = (6, 1 << 15);
/// The channels of one capture at most. The 2.4 GHz band has 14.
const MAX_CHANNELS: usize = 16;
/// A mean is a DC offset if its power is this multiple of the variance of the mean of white noise,
/// which chance exceeds with a probability of e⁻⁸.
const MIN_DC_SIGNIFICANCE: f64 = 8.0;
/// The DC offset is measured on at most this many evenly spread blocks, of this many samples.
const DC_BLOCKS: (usize, usize) = (64, 1024);
/// With more of the power in the channel, a filter gains less than 0.5 dB.
const MAX_CENTRAL_FRACTION: f32 = 0.9;
/// Two detections are of one packet if their starts are within this many L-STF periods.
const SAME_START_PERIODS: f64 = 6.0;

/// Finds the Wi-Fi packets in `frame`, in order of time. Each has SIG fields that decode.
///
/// With a `sample_rate` in Hz, the packets may lie anywhere in the band, at the full, half or quarter
/// clock. Without one, the rates of common receivers are tried.
pub fn search(frame: FrameView<'_>, sample_rate: Option<f64>) -> Vec<Transmission> {
    search_briefly(frame, sample_rate, None)
}

/// As [`search`]. With `max_symbols`, a format's packets in one channel are demodulated whole only
/// until each stream has that many symbols, and later ones only as far as confirms their modulation.
/// A packet then has a grid and channel responses only if it is the longest of its format so far.
pub fn search_briefly(
    frame: FrameView<'_>,
    sample_rate: Option<f64>,
    max_symbols: Option<usize>,
) -> Vec<Transmission> {
    let mut widths = match sample_rate {
        Some(rate) => CHANNEL_WIDTHS.map(|width| width / rate).to_vec(),
        None => COMMON_SAMPLE_RATES.map(|rate| CHANNEL_WIDTHS[0] / (rate * 1e6)).to_vec(),
    };
    widths.retain(|width| WIDTH_RANGE.contains(width));
    if widths.is_empty() {
        return Vec::new();
    }
    let centred = remove_dc(frame);
    let frame = centred.as_ref().map_or(frame, Frame::view);
    let search_width = |(index, &width): (usize, &f64)| {
        let is_guess = sample_rate.is_none() && index > 0;
        let sample_count = if is_guess { SPECULATIVE_SAMPLE_COUNT } else { frame.samples() };
        search_channels(frame, width, sample_count, max_symbols)
    };
    let packets = widths.iter().enumerate().find_map(search_width);
    packets
        .or_else(|| search_centre(frame, CHANNEL_WIDTHS[0] / sample_rate?, max_symbols))
        .unwrap_or_default()
}

/// The packets of every channel of `width` that has one in the first `sample_count` samples.
fn search_channels(
    frame: FrameView<'_>,
    width: f64,
    sample_count: usize,
    max_symbols: Option<usize>,
) -> Option<Vec<Transmission>> {
    let period = PERIOD as f64 / width;
    let detections = detect_short_training(frame.window(0..sample_count), period.round() as usize);
    let mut ranked: Vec<&ShortTraining> = detections.iter().collect();
    ranked.sort_by(|a, b| b.contrast.total_cmp(&a.contrast));
    let first =
        ranked.iter().position(|detection| detection.precedes_long_training(frame, period))?;
    let mut search = ChannelSearch::new(frame, Tuning::design_resampler(width)?, max_symbols);
    search.detections = (sample_count >= frame.samples()).then_some(&detections);
    let mut remaining_failures = MAX_FAILURES.0 + frame.samples() / MAX_FAILURES.1;
    for detection in &ranked[first..] {
        let known_count = search.tunings.len();
        if remaining_failures == 0 || known_count == MAX_CHANNELS {
            break;
        } else if !find_simultaneous(&search.packets, detection.start as f64, period).is_empty()
            || !detection.precedes_long_training(frame, period)
        {
            continue;
        }
        if let Some(tuning) = Tuning::acquire(frame, detection, &search.resampler) {
            search.receive_neighbourhood(tuning);
        }
        remaining_failures -= usize::from(search.tunings.len() == known_count);
    }
    Some(search.packets).filter(|packets| !packets.is_empty())
}

/// The packets of a channel that a wider capture is tuned to. At the capture's rate, noise or a
/// stronger signal outside the channel can hide them all.
fn search_centre(
    frame: FrameView<'_>,
    width: f64,
    max_symbols: Option<usize>,
) -> Option<Vec<Transmission>> {
    let head = frame.window(0..SPECULATIVE_SAMPLE_COUNT);
    let may_hide = (*WIDTH_RANGE.start()..1.0).contains(&width)
        && CoarseSpectrum::new(head).measure_central_fraction(width) < MAX_CENTRAL_FRACTION;
    let resampler = may_hide.then(|| Tuning::design_resampler(width))??;
    let tuning = Tuning { carrier: 0.0, width, is_inverted: false }.confirm(head, &resampler)?;
    let mut search = ChannelSearch::new(frame, resampler, max_symbols);
    search.receive_neighbourhood(tuning);
    Some(search.packets)
}

/// The channels of one width that have been received, and their packets in order of time.
struct ChannelSearch<'a> {
    capture: FrameView<'a>,
    resampler: Resampler,
    max_symbols: Option<usize>,
    /// The detections in the whole capture, at its own rate, if they are known.
    detections: Option<&'a [ShortTraining]>,
    tunings: Vec<Tuning>,
    packets: Vec<Transmission>,
}

impl<'a> ChannelSearch<'a> {
    fn new(capture: FrameView<'a>, resampler: Resampler, max_symbols: Option<usize>) -> Self {
        let (tunings, packets) = Default::default();
        Self { capture, resampler, max_symbols, detections: None, tunings, packets }
    }

    /// Receives a channel and its neighbours, whose packets its own may hide at the capture's rate.
    fn receive_neighbourhood(&mut self, tuning: Tuning) {
        for tuning in tuning.snap_to_centre().list_with_neighbours() {
            let is_known = self.tunings.iter().any(|known| known.covers(tuning));
            if self.tunings.len() < MAX_CHANNELS && !is_known {
                tracing::debug!(?tuning, "searching a Wi-Fi channel");
                self.tunings.push(tuning);
                self.receive_channel(tuning);
            }
        }
    }

    /// Adds the packets of one channel that are not yet known.
    fn receive_channel(&mut self, tuning: Tuning) {
        let capture = self.capture;
        let converted =
            (!tuning.is_identity()).then(|| tuning.downconvert(capture, &self.resampler));
        let baseband = converted.as_ref().map_or(capture, Frame::view);
        let preambles = match self.detections.filter(|_| converted.is_none()) {
            Some(detections) => decode_preambles(baseband, detections),
            None => find_preambles(baseband),
        };
        // A preamble that decodes inside a packet has overpowered it.
        let next_starts = preambles.iter().skip(1).map(|next| next.synchronisation.start);
        let limits = next_starts.chain([baseband.samples() as f64]);
        let period = PERIOD as f64 / tuning.width;
        let is_known = |start: f64| {
            (find_simultaneous(&self.packets, start / tuning.width, period).iter())
                .any(|packet| (packet.carrier - tuning.carrier).abs() < packet.bandwidth / 2.0)
        };
        let (channel, mut budget) =
            (Channel { capture, tuning, baseband }, DetailBudget::new(self.max_symbols));
        let new_packets: Vec<Transmission> = (preambles.iter().zip(limits))
            .filter(|(preamble, _)| !is_known(preamble.synchronisation.start))
            .map(|(preamble, limit)| channel.receive_packet(preamble, limit, &mut budget))
            .collect();
        self.packets.extend(new_packets);
        self.packets.sort_by_key(|packet| packet.spans[0].start);
    }
}

/// Those of the ordered `packets` that begin near sample `start`.
fn find_simultaneous(packets: &[Transmission], start: f64, period: f64) -> &[Transmission] {
    let [first, end] = [-SAME_START_PERIODS, SAME_START_PERIODS].map(|periods| {
        packets.partition_point(|packet| (packet.spans[0].start as f64) < start + periods * period)
    });
    &packets[first..end]
}

/// A copy of `frame` without its antennas' DC offsets, if any is significant.
fn remove_dc(frame: FrameView<'_>) -> Option<Frame> {
    let step = frame.samples().div_ceil(DC_BLOCKS.0 * DC_BLOCKS.1).max(1);
    let mut centred = None;
    for (antenna, row) in frame.rows().enumerate() {
        let (mut sum, mut energy, mut count) = (C64::ZERO, 0.0, 0.0);
        for block in row.chunks(DC_BLOCKS.1).step_by(step) {
            sum += sum_and_peaks(block).0;
            (energy, count) = (energy + dot(block, block).re, count + block.len() as f64);
        }
        if sum.norm_sqr() > MIN_DC_SIGNIFICANCE * energy {
            let mean = to_c32(sum / count);
            let centred = centred.get_or_insert_with(|| frame.to_frame());
            centred.row_mut(antenna).iter_mut().for_each(|z| *z -= mean);
        }
    }
    centred
}
