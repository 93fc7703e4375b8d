use mimo_core::{FrameView, Matrix};

use crate::error::Error;
use crate::limits::{MAX_ANTENNAS, MAX_SYMBOLS, MIN_SYMBOLS};

/// One frame of symbols, with the estimates from its pilots.
#[derive(Clone, Debug)]
pub struct Observation<'a> {
    /// Antennas × symbols, at one sample per symbol.
    pub payload: FrameView<'a>,
    /// The estimates from the frame's pilots, if it has any.
    pub pilots: Option<PilotEstimate>,
}

/// The pilot-based estimates of a link. The payload may be sent at another power, and drift in
/// phase.
#[derive(Clone, Debug)]
pub struct PilotEstimate {
    /// Receive × transmit antennas, with the most likely transmit antenna first.
    pub channel: Matrix,
    /// The noise variance of a sample, where it is known or measured.
    pub noise_var: Option<f64>,
    /// The log evidence for each count from 0 up, to within a constant.
    pub count_log_evidence: Vec<f64>,
}

impl PilotEstimate {
    /// The most likely stream count, limited to the columns of `channel`.
    pub(crate) fn most_likely_count(&self) -> usize {
        mimo_core::argmax(&self.count_log_evidence).min(self.channel.cols())
    }
}

impl<'a> Observation<'a> {
    /// A frame without pilots.
    pub fn blind(payload: FrameView<'a>) -> Self {
        Self { payload, pilots: None }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        match (self.payload.antennas(), self.payload.samples()) {
            (antennas, _) if antennas > MAX_ANTENNAS => {
                return Err(Error::TooManyAntennas(antennas));
            }
            (_, symbols) if symbols < MIN_SYMBOLS => return Err(Error::TooFewSymbols(symbols)),
            (_, symbols) if symbols > MAX_SYMBOLS => return Err(Error::TooManySymbols(symbols)),
            _ => self.payload.check_finite()?,
        }
        let Some(pilots) = &self.pilots else { return Ok(()) };
        validate_channel(&pilots.channel, self.payload)?;
        let evidence = &pilots.count_log_evidence;
        if evidence.len() < 2 || !mimo_core::log_sum_exp(evidence).is_finite() {
            return Err(Error::InvalidEstimate(format!(
                "`count_log_evidence` needs at least 2 values and a finite sum, got {evidence:?}"
            )));
        }
        if let Some(variance) = pilots.noise_var
            && !(0.0..f64::INFINITY).contains(&variance)
        {
            return Err(Error::InvalidEstimate(format!(
                "`noise_var` must be finite and non-negative, got {variance}"
            )));
        }
        Ok(())
    }
}

pub(crate) fn validate_channel(channel: &Matrix, payload: FrameView<'_>) -> Result<(), Error> {
    let (rows, antennas, norm_sqr) = (channel.rows(), payload.antennas(), channel.norm_sqr());
    if rows != antennas {
        return Err(Error::InvalidEstimate(format!(
            "`channel` must have {antennas} rows, one per antenna, got {rows}"
        )));
    }
    if !norm_sqr.is_finite() {
        return Err(Error::InvalidEstimate(format!(
            "`channel` must be finite, got a squared norm of {norm_sqr}"
        )));
    }
    Ok(())
}
