//! Finding pilots in a longer capture, with a carrier offset.

mod extract;
mod fine_timing;
mod score;
mod search;
mod symbols;

use mimo_core::{C32, Frame, FrameView, to_c32};
use mimo_dsp::centroid::estimate_centroid;
use mimo_dsp::{CumulativePower, dc, shift_frame};

pub use symbols::Burst;

use crate::{Error, Layout, Pulse};
use fine_timing::Receiver;
use score::{Background, OffsetPrior, Scorer};
use search::{BurstCandidate, search_delays};

/// Finds a burst that starts with pilots, and converts it to symbols with no delay or carrier offset.
///
/// It needs neither the number of antennas, nor their sequences, nor the noise level. Each delay
/// and offset is scored by the likelihood of noise before it, a few sequences at it, and anything
/// after it; the best few are refined by eq. 10, with the payload's timing added.
#[derive(Clone, Debug)]
pub struct BurstFinder {
    scorer: Scorer,
    /// One for each roll-off that may be in use, the most likely first; none for frames of symbols.
    receivers: Vec<Receiver>,
}

/// Tried when the roll-off is not known. A neighbour's mismatch leaves under −28 dB of interference.
const ROLLOFFS: [f64; 6] = [0.3, 0.1, 0.2, 0.42, 0.6, 0.85];
const OFFSETS_IN_WAVEFORMS: OffsetPrior = OffsetPrior { penalty: 5.0, max_offset: 0.125 };
/// Symbols have been through a receiver, which mostly leaves no offset or a small one.
const OFFSETS_IN_SYMBOLS: OffsetPrior = OffsetPrior { penalty: 10.0, max_offset: 0.0625 };
/// The minimum number of symbols whose spectral centroid estimates the carrier.
const MIN_CENTROID_SYMBOLS: usize = 64;
/// The evidence, in nats, by which a search at another carrier may differ and still be a tie.
const TIE_MARGIN: f64 = 8.0;
/// The centroid agrees with the pilots' offset within this many standard errors.
const CENTROID_DEVIATIONS: f64 = 3.0;
/// DC is estimated from blocks of this fraction of the pilots, and of at least this many symbols so
/// that the means of a payload are nearly Gaussian.
const DC_BLOCKS_PER_PILOTS: usize = 4;
const MIN_DC_BLOCK_SYMBOLS: usize = 4;
/// Enough blocks that constant pilots cannot move their median.
const MIN_DC_BLOCKS: usize = 3 * DC_BLOCKS_PER_PILOTS;

impl BurstFinder {
    /// At 1 sample per symbol the frames must start with the pilots; otherwise noise may come first.
    /// Without a `rolloff`, the best of several is used for each burst.
    ///
    /// # Errors
    /// If `samples_per_symbol` or `rolloff` is out of range.
    pub fn new(
        layout: &Layout,
        samples_per_symbol: f64,
        rolloff: Option<f64>,
    ) -> Result<Self, Error> {
        if samples_per_symbol == 1.0 {
            return Ok(Self {
                scorer: Scorer::new(layout, OFFSETS_IN_SYMBOLS)?,
                receivers: Vec::new(),
            });
        }
        let receiver =
            |&rolloff: &f64| Receiver::new(Pulse::with_rolloff(rolloff)?, samples_per_symbol);
        let rolloffs = if rolloff.is_some() { rolloff.as_slice() } else { &ROLLOFFS };
        let receivers = rolloffs.iter().map(receiver).collect::<Result<_, _>>()?;
        Ok(Self { scorer: Scorer::new(layout, OFFSETS_IN_WAVEFORMS)?, receivers })
    }

    /// The most likely burst. There always is one: an antenna count decides whether it is more than
    /// noise.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    pub fn find(&self, frame: FrameView<'_>) -> Result<Burst, Error> {
        frame.check_finite()?;
        let sps = self.receivers.first().map_or(1.0, Receiver::samples_per_symbol);
        let required = ((self.scorer.length() - 1) as f64 * sps).ceil() as usize + 1;
        if frame.samples() < required {
            return Err(Error::TooShort { samples: frame.samples(), required });
        }
        let Some(default_receiver) = self.receivers.first() else {
            return self.find_in_symbols(frame);
        };
        let without_dc = remove_dc(frame, self.scorer.length(), sps);
        let frame = without_dc.as_ref().map_or(frame, Frame::view);
        let candidate = self.locate_pilots(default_receiver, frame)?;
        let mut burst = extract::extract_burst(&self.scorer, &self.receivers, frame, &candidate)?;
        trim_trailing_noise(&mut burst.payload, candidate.fit.noise_var);
        Ok(burst)
    }

    /// The symbols that would be the pilots if they began at `delay_symbols`, with nothing estimated.
    pub fn pilots_at(&self, frame: FrameView<'_>, delay_symbols: f64) -> Frame {
        let (first, length) = (delay_symbols as usize, self.scorer.length());
        match self.receivers.first() {
            Some(receiver) => receiver.symbols(frame, delay_symbols, length),
            None => frame.window(first..first.saturating_add(length)).to_frame(),
        }
    }

    fn find_in_symbols(&self, frame: FrameView<'_>) -> Result<Burst, Error> {
        let length = self.scorer.length();
        let pilots = frame.window(0..length);
        let background = Background::empty(pilots.mean_power());
        let fit = self.scorer.fit_refined(pilots, &background)?;
        let derotated = (fit.offset != 0.0).then(|| shift_frame(frame, -fit.offset));
        let frame = derotated.as_ref().map_or(frame, Frame::view);
        let mut payload = frame.window(length..frame.samples()).to_frame();
        trim_trailing_noise(&mut payload, fit.noise_var);
        Ok(Burst {
            delay_symbols: 0.0,
            carrier_offset: fit.offset,
            rolloff: None,
            pilots: frame.window(0..length).to_frame(),
            payload,
            leading_noise: Frame::zeros(frame.antennas(), 0),
            search_penalty: self.scorer.offset_penalty(fit.offset),
        })
    }

    /// Searches near the centre frequency, and again around the spectrum's centroid if that lies
    /// elsewhere. A payload's centroid also breaks ties, as between DFT sequences, which an offset
    /// maps onto each other.
    fn locate_pilots(
        &self,
        receiver: &Receiver,
        frame: FrameView<'_>,
    ) -> Result<BurstCandidate, Error> {
        let (sps, length) = (receiver.samples_per_symbol(), self.scorer.length() as f64);
        let near = search_delays(&self.scorer, receiver, frame)?;
        let has_payload = near.payload_symbols >= MIN_CENTROID_SYMBOLS;
        let (from, symbols) = match has_payload {
            true => (near.delay + length, near.payload_symbols as f64),
            false => (near.delay, length),
        };
        let signal = frame.window((from * sps) as usize..((from + symbols) * sps) as usize);
        let (centre, error) = estimate_centroid(signal, sps);
        if (centre - near.fit.offset).abs() <= (CENTROID_DEVIATIONS * error).max(0.5 / length) {
            return Ok(near);
        }
        let mut far =
            search_delays(&self.scorer, receiver, shift_frame(frame, -centre / sps).view())?;
        far.fit.offset += centre;
        let margin = if has_payload { -TIE_MARGIN } else { TIE_MARGIN };
        Ok(if far.pilot_log_likelihood_ratio - near.pilot_log_likelihood_ratio > margin {
            far
        } else {
            near
        })
    }
}

/// A copy of `frame` without its DC offset, which would resemble the constant pilot sequence; `None`
/// if no offset is significant.
fn remove_dc(frame: FrameView<'_>, pilot_length: usize, samples_per_symbol: f64) -> Option<Frame> {
    let block_symbols = pilot_length.div_ceil(DC_BLOCKS_PER_PILOTS).max(MIN_DC_BLOCK_SYMBOLS);
    let block_length = (block_symbols as f64 * samples_per_symbol) as usize;
    if frame.samples() / block_length < MIN_DC_BLOCKS + DC_BLOCKS_PER_PILOTS {
        return None;
    }
    let offsets: Vec<C32> =
        dc::detect_offset(frame, block_length, MIN_DC_BLOCKS)?.into_iter().map(to_c32).collect();
    Some(Frame::from_fn(frame.antennas(), frame.samples(), |q, t| frame.row(q)[t] - offsets[q]))
}

fn trim_trailing_noise(payload: &mut Frame, noise_var: f64) {
    let end = CumulativePower::new(payload.view()).find_signal_end(noise_var);
    if end < payload.samples() {
        *payload = payload.view().window(0..end).to_frame();
    }
}
