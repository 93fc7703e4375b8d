use std::f64::consts::{FRAC_PI_4, PI};

use crate::error::{self, Error};

/// A root-raised-cosine pulse, truncated to a whole number of symbols.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pulse {
    rolloff: f64,
    span: usize,
}

/// The pulse is tapered over this many symbols at each end, so that the taps are continuous in the
/// delay.
const TAPER_SYMBOLS: f64 = 0.25;

impl Pulse {
    /// The antenna paper's pulse: roll-off 0.3, six symbols long.
    pub const PAPER: Self = Self { rolloff: 0.3, span: 6 };
    /// The longest pulse, in symbols.
    pub const MAX_SPAN: usize = error::MAX_SPAN;
    /// The maximum number of samples per symbol.
    pub const MAX_SAMPLES_PER_SYMBOL: f64 = error::MAX_SAMPLES_PER_SYMBOL;

    /// A pulse with a `rolloff` from 0 to 1 that lasts `span` symbols, half on each side.
    ///
    /// # Errors
    /// If `rolloff` is outside 0 to 1, or `span` outside 2 to [`MAX_SPAN`](Self::MAX_SPAN).
    pub fn new(rolloff: f64, span: usize) -> Result<Self, Error> {
        if !(0.0..=1.0).contains(&rolloff) {
            return Err(Error::Rolloff(rolloff));
        }
        if !(2..=Self::MAX_SPAN).contains(&span) {
            return Err(Error::Span(span));
        }
        Ok(Self { rolloff, span })
    }

    /// A pulse long enough that truncation leaves intersymbol interference of about −40 dB or
    /// less, for roll-offs from 0.05 up.
    ///
    /// # Errors
    /// If `rolloff` is outside 0 to 1.
    pub fn with_rolloff(rolloff: f64) -> Result<Self, Error> {
        Self::new(rolloff, 2 * (2.0 / rolloff.max(0.0)).ceil().clamp(4.0, 32.0) as usize)
    }

    /// The excess bandwidth, as a fraction of the symbol rate.
    pub fn rolloff(self) -> f64 {
        self.rolloff
    }

    /// The duration in symbols.
    pub fn span(self) -> usize {
        self.span
    }

    /// g(t), for `t` in symbols from the centre, scaled to unit energy before truncation.
    ///
    /// It is written as three sincs, one for the passband and one for each edge, which
    /// is the textbook quotient without its 0/0 at t = ±1/(4β).
    pub fn value(self, t: f64) -> f64 {
        let taper = ((self.span as f64 / 2.0 - t.abs()) / TAPER_SYMBOLS).min(1.0);
        if taper <= 0.0 {
            return 0.0;
        }
        let beta = self.rolloff;
        let edge = |quarter: f64| sinc(beta * PI * t + quarter) * libm::cos(PI * t + quarter);
        let passband = (1.0 - beta) * sinc((1.0 - beta) * PI * t);
        taper * (passband + beta * (edge(FRAC_PI_4) + edge(-FRAC_PI_4)))
    }

    /// The frequency response before truncation, at `f` cycles per symbol: 1 in the passband.
    pub fn response(self, f: f64) -> f64 {
        let transition = (f.abs() - 0.5) / self.rolloff.max(f64::MIN_POSITIVE);
        match transition {
            ..-0.5 => 1.0,
            0.5.. => 0.0,
            _ => libm::cos(FRAC_PI_4 + PI / 2.0 * transition),
        }
    }

    /// An odd number of taps of unit energy, with the pulse's centre `delay` samples (at most one,
    /// either way) after the middle tap.
    ///
    /// # Errors
    /// If `samples_per_symbol` or `delay` is out of range.
    pub fn taps(self, samples_per_symbol: f64, delay: f64) -> Result<Vec<f32>, Error> {
        let half = self.half_width(samples_per_symbol)? as isize + 1;
        if !(-1.0..=1.0).contains(&delay) {
            return Err(Error::TapDelay(delay));
        }
        let taps: Vec<f64> =
            (-half..=half).map(|n| self.value((n as f64 - delay) / samples_per_symbol)).collect();
        let norm = taps.iter().map(|tap| tap * tap).sum::<f64>().sqrt();
        Ok(taps.iter().map(|tap| (tap / norm) as f32).collect())
    }

    /// The samples from the centre to the end, rounded up.
    pub(crate) fn half_width(self, samples_per_symbol: f64) -> Result<usize, Error> {
        if !(1.0..=Self::MAX_SAMPLES_PER_SYMBOL).contains(&samples_per_symbol) {
            return Err(Error::SamplesPerSymbol(samples_per_symbol));
        }
        Ok((self.span as f64 * samples_per_symbol / 2.0).ceil() as usize)
    }
}

fn sinc(x: f64) -> f64 {
    if x == 0.0 { 1.0 } else { libm::sin(x) / x }
}
