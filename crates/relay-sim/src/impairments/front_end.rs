//! The hardware stages of the transmitter and the receiver.

use std::ops::Range;

use mimo_channel::{
    CarrierOffsets, ImpulsiveNoise, IqImbalance, Noise, PhaseNoise, RappAmplifier, propagate,
};
use mimo_core::{Frame, Matrix, Stream};

use super::keys::{KeyReader, check_dependency, check_optional};
use super::params::{Impairments, Oscillators};
use crate::Error;

/// The Rapp smoothness factor that is typical of a solid-state amplifier.
const DEFAULT_SMOOTHNESS: f64 = 2.0;
/// The default ratio of an impulse's power to the background noise power.
const DEFAULT_IMPULSE_POWER_DB: f64 = 20.0;

/// A key's name and value.
type Key = (&'static str, Option<f64>);

/// I/Q modulator, oscillator and amplifier, in that order.
#[derive(Clone, Debug)]
pub(crate) struct Transmitter {
    iq_imbalance: Option<IqImbalance>,
    oscillator: Oscillator,
    amplifier: Option<RappAmplifier>,
}

/// Noise, oscillator and I/Q demodulator, in that order.
#[derive(Clone, Debug)]
pub(crate) struct Receiver {
    impulses: Option<ImpulsiveNoise>,
    oscillator: Oscillator,
    iq_imbalance: Option<IqImbalance>,
}

#[derive(Clone, Debug)]
struct Oscillator {
    offsets: Option<CarrierOffsets>,
    phase_noise: Option<PhaseNoise>,
}

impl Transmitter {
    pub(super) fn new(params: &Impairments, sps: f64, keys: &mut KeyReader) -> Result<Self, Error> {
        let offset = ("max_tx_carrier_offset", params.max_tx_carrier_offset);
        let phase_noise = ("tx_phase_noise_deg", params.tx_phase_noise_deg);
        Ok(Self {
            iq_imbalance: read_iq_imbalance(
                ("tx_iq_gain_db", params.tx_iq_gain_db),
                ("tx_iq_phase_deg", params.tx_iq_phase_deg),
                keys,
            )?,
            oscillator: Oscillator::new(offset, phase_noise, params, sps, keys)?,
            amplifier: read_amplifier(params, keys)?,
        })
    }

    /// The amplifier's back-off refers to the power of the samples in `reference`.
    pub fn apply(&self, reference: Range<usize>, stream: &mut Stream, frame: &mut Frame) {
        if let Some(imbalance) = &self.iq_imbalance {
            imbalance.apply(stream, frame);
        }
        self.oscillator.apply(stream, frame);
        if let Some(amplifier) = &self.amplifier {
            amplifier.apply(reference, frame);
        }
    }
}

impl Receiver {
    pub(super) fn new(params: &Impairments, sps: f64, keys: &mut KeyReader) -> Result<Self, Error> {
        let offset = ("max_rx_carrier_offset", params.max_rx_carrier_offset);
        let phase_noise = ("rx_phase_noise_deg", params.rx_phase_noise_deg);
        Ok(Self {
            impulses: read_impulses(params, keys)?,
            oscillator: Oscillator::new(offset, phase_noise, params, sps, keys)?,
            iq_imbalance: read_iq_imbalance(
                ("rx_iq_gain_db", params.rx_iq_gain_db),
                ("rx_iq_phase_deg", params.rx_iq_phase_deg),
                keys,
            )?,
        })
    }

    /// Scales `frame` by `amplitude`, adds noise with a total variance of `noise_var`, and applies
    /// the hardware to the sum.
    pub fn apply(
        &self,
        amplitude: f64,
        noise_var: f64,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<(), Error> {
        let background_var =
            self.impulses.map_or(noise_var, |noise| noise.background_variance(noise_var));
        let gains = Matrix::identity(frame.antennas()).scaled(amplitude);
        propagate(&gains, &Noise::white(background_var)?, stream, frame)?;
        if let Some(impulses) = &self.impulses {
            impulses.add_impulses(noise_var, stream, frame)?;
        }
        self.oscillator.apply(stream, frame);
        if let Some(imbalance) = &self.iq_imbalance {
            imbalance.apply(stream, frame);
        }
        Ok(())
    }
}

impl Oscillator {
    fn new(
        (offset_key, max_offset): Key,
        (step_key, step_deg): Key,
        params: &Impairments,
        sps: f64,
        keys: &mut KeyReader,
    ) -> Result<Self, Error> {
        check_dependency(
            "phase_noise_oscillators",
            params.phase_noise_oscillators,
            "`tx_phase_noise_deg` or `rx_phase_noise_deg`",
            params.tx_phase_noise_deg.or(params.rx_phase_noise_deg),
        )?;
        let max_offset =
            keys.read_non_flat(offset_key, max_offset, CarrierOffsets::MAX_OFFSET_RANGE)?;
        let step_deg = keys.read_non_flat(step_key, step_deg, PhaseNoise::STEP_DEG_RANGE)?;
        let create_phase_noise = match params.phase_noise_oscillators.unwrap_or_default() {
            Oscillators::Common => PhaseNoise::common,
            Oscillators::PerAntenna => PhaseNoise::per_antenna,
        };
        Ok(Self {
            offsets: max_offset.map(|offset| CarrierOffsets::new(offset / sps)).transpose()?,
            // The variance of a Wiener process is proportional to time.
            phase_noise: step_deg.map(|step| create_phase_noise(step / sps.sqrt())).transpose()?,
        })
    }

    fn apply(&self, stream: &mut Stream, frame: &mut Frame) {
        if let Some(offsets) = &self.offsets {
            offsets.apply(stream, frame);
        }
        if let Some(phase_noise) = &self.phase_noise {
            phase_noise.apply(stream, frame);
        }
    }
}

fn read_iq_imbalance(
    (gain_key, gain_db): Key,
    (phase_key, phase_deg): Key,
    keys: &mut KeyReader,
) -> Result<Option<IqImbalance>, Error> {
    let gain_db = keys.read_non_flat(gain_key, gain_db, IqImbalance::GAIN_DB_RANGE)?;
    let phase_deg = keys.read_non_flat(phase_key, phase_deg, IqImbalance::PHASE_DEG_RANGE)?;
    let imbalance = IqImbalance::new(gain_db.unwrap_or(0.0), phase_deg.unwrap_or(0.0))?;
    Ok(gain_db.or(phase_deg).map(|_| imbalance))
}

fn read_amplifier(
    params: &Impairments,
    keys: &mut KeyReader,
) -> Result<Option<RappAmplifier>, Error> {
    const KEY: &str = "amplifier_backoff_db";
    let backoff_db =
        check_optional(KEY, params.amplifier_backoff_db, RappAmplifier::BACKOFF_DB_RANGE)?;
    let read_option = |key, value, range| {
        check_dependency(key, value, "`amplifier_backoff_db`", backoff_db)?;
        check_optional(key, value, range)
    };
    let smoothness = read_option(
        "amplifier_smoothness",
        params.amplifier_smoothness,
        RappAmplifier::SMOOTHNESS_RANGE,
    )?;
    let am_pm_deg = read_option(
        "amplifier_am_pm_deg",
        params.amplifier_am_pm_deg,
        RappAmplifier::AM_PM_DEG_RANGE,
    )?;
    let Some(backoff_db) = backoff_db else { return Ok(None) };
    keys.record_non_flat(KEY);
    Ok(Some(RappAmplifier::new(
        backoff_db,
        smoothness.unwrap_or(DEFAULT_SMOOTHNESS),
        am_pm_deg.unwrap_or(0.0),
    )?))
}

fn read_impulses(
    params: &Impairments,
    keys: &mut KeyReader,
) -> Result<Option<ImpulsiveNoise>, Error> {
    const POWER_KEY: &str = "impulse_power_db";
    let (probability, power_db) = (params.impulse_probability, params.impulse_power_db);
    check_dependency(POWER_KEY, power_db, "`impulse_probability`", probability)?;
    let power_db = check_optional(POWER_KEY, power_db, ImpulsiveNoise::POWER_DB_RANGE)?
        .unwrap_or(DEFAULT_IMPULSE_POWER_DB);
    let probability =
        keys.read_flat("impulse_probability", probability, ImpulsiveNoise::PROBABILITY_RANGE)?;
    Ok(probability.map(|probability| ImpulsiveNoise::new(probability, power_db)).transpose()?)
}
