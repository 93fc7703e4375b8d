use std::cell::RefCell;

use mimo_core::{Frame, Stream};
use pilot_sync::{Pulse, PulseShaper};

use super::DirectParams;
use crate::{Error, validation};

/// Pulse shaping, with a delay.
#[derive(Clone, Debug)]
pub(super) struct Waveform {
    pub pulse: Pulse,
    shaper: PulseShaper,
    pub sps: f64,
    delay: f64,
    delay_spread: f64,
}

const MAX_DELAY_SYMBOLS: f64 = 1e7;

thread_local! {
    /// The input symbols, while the waveform overwrites their frame.
    static SYMBOLS: RefCell<Frame> = RefCell::default();
}

impl Waveform {
    /// `None` at one sample per symbol.
    pub fn new(params: &DirectParams) -> Result<Option<Self>, Error> {
        let rolloff = validation::check_range("rolloff", params.rolloff, 0.0..=1.0)?;
        let pulse = match params.pulse_span {
            Some(span) => Pulse::new(
                rolloff,
                validation::check_count("pulse_span", span, 2..=Pulse::MAX_SPAN)?,
            ),
            None => Pulse::with_rolloff(rolloff),
        }?;
        let check_delay =
            |name, value| validation::check_range(name, value, 0.0..=MAX_DELAY_SYMBOLS);
        let delay =
            params.delay_symbols.map(|delay| check_delay("delay_symbols", delay)).transpose()?;
        let delay_spread = check_delay("delay_spread_symbols", params.delay_spread_symbols)?;
        if params.sps == 1.0 {
            let is_delayed = delay.unwrap_or(0.0) + delay_spread > 0.0;
            return if is_delayed { Err(Error::DelayWithoutPulses) } else { Ok(None) };
        }
        // With fewer samples the spectrum aliases, and a matched filter no longer gives the symbols.
        let sps = validation::check_range(
            "sps",
            params.sps,
            1.0 + rolloff..=Pulse::MAX_SAMPLES_PER_SYMBOL,
        )?;
        let delay = delay.unwrap_or(pulse.span() as f64 / 2.0);
        Ok(Some(Self { pulse, shaper: PulseShaper::new(pulse, sps)?, sps, delay, delay_spread }))
    }

    /// The number of samples up to the end of the last pulse, at the maximum delay.
    pub fn count_samples(&self, symbols: usize) -> usize {
        let after_delay = symbols as f64 + self.pulse.span() as f64 / 2.0;
        ((self.delay + self.delay_spread + after_delay) * self.sps).ceil() as usize
    }

    /// Replaces the symbols in `frame` by their waveform, and returns its delay in symbols.
    pub fn shape_pulses(&self, stream: &mut Stream, frame: &mut Frame) -> f64 {
        let delay = self.delay + self.delay_spread * stream.uniform();
        SYMBOLS.with_borrow_mut(|symbols| {
            std::mem::swap(symbols, frame);
            frame.resize(symbols.antennas(), self.count_samples(symbols.samples()));
            for (symbols, out) in symbols.rows().zip(frame.rows_mut()) {
                self.shaper.shape(symbols, delay, out);
            }
        });
        delay
    }
}
