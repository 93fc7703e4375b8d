//! What the user knows about the signal.

use std::sync::Arc;

use blind_sync::{Band, Settings};
use mimo_core::{Constellation, Modulation};

use crate::error::Error;
use crate::features::Target;
use crate::names::{list_other_names, parse_name};
use crate::pilots::{PilotOptions, PulseConfig};
use crate::trained::Model;

/// The highest rate or frequency that SigMF allows.
const MAX_FREQUENCY_HZ: f64 = 1e12;

/// What is known about the signal beforehand. The default assumes nothing.
#[derive(Clone, Debug)]
pub struct Options {
    /// The constellations to choose from; by default, all that are built in.
    pub candidates: Vec<Constellation>,
    /// The names that no answer may have; see [`restrict_modulations`](Self::restrict_modulations).
    pub excluded_modulations: Vec<&'static str>,
    /// Samples per symbol; 1 means that the samples are symbols.
    pub sps: Option<f64>,
    /// The roll-off of the root-raised-cosine pulse.
    pub rolloff: Option<f64>,
    /// The sample rate in Hz, which puts the answers in Hz.
    pub sample_rate: Option<f64>,
    /// The frequency in Hz that the receiver was tuned to.
    pub centre_frequency: Option<f64>,
    /// The lowest and highest frequency to search, from the centre: in Hz, or per sample without
    /// a `sample_rate`. A band above the recorded one is taken as RF frequencies.
    pub band: Option<(f64, f64)>,
    /// The approximate maximum number of symbols to recover from each signal of a capture; at
    /// least 256.
    pub max_symbols: usize,
    /// A trained model. One that names modulations keeps only the candidates that it knows.
    pub model: Option<Arc<Model>>,
    /// The pilots that open each frame or burst.
    pub pilots: Option<PilotOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            candidates: Modulation::ALL.map(Constellation::from).to_vec(),
            excluded_modulations: Vec::new(),
            sps: None,
            rolloff: None,
            sample_rate: None,
            centre_frequency: None,
            band: None,
            max_symbols: Settings::default().max_symbols,
            model: None,
            pilots: None,
        }
    }
}

impl Options {
    /// The options for samples that are symbols already.
    pub fn symbols() -> Self {
        Self { sps: Some(1.0), ..Self::default() }
    }

    /// Restricts the answers to these built-in modulations, such as `QPSK`, `OQPSK` and `2FSK`.
    /// Any other signal is `unknown`. Constellations that are added to `candidates` afterwards are
    /// allowed too. No names means no restriction.
    ///
    /// # Errors
    ///
    /// [`Error::BadOption`] if a name is not built in.
    pub fn restrict_modulations(&mut self, names: &[impl AsRef<str>]) -> Result<(), Error> {
        let parsed = names.iter().map(|name| parse_name(name.as_ref()));
        let (allowed, constellations): (Vec<_>, Vec<_>) = parsed.collect::<Result<_, _>>()?;
        if allowed.is_empty() {
            return Ok(());
        }
        self.excluded_modulations = list_other_names(&allowed);
        let mut candidates = Vec::new();
        for modulation in constellations.into_iter().flatten() {
            if !candidates.contains(&modulation) {
                candidates.push(modulation);
            }
        }
        // With no constellation named, all remain, so that a linear modulation is still rejected.
        if !candidates.is_empty() {
            self.candidates = candidates.into_iter().map(Constellation::from).collect();
        }
        Ok(())
    }

    /// Whether the samples are known to be symbols.
    pub fn is_symbol_rate_input(&self) -> bool {
        self.sps == Some(1.0)
    }

    /// Whether signals must be searched for, as
    /// [`identify_capture`](crate::Identifier::identify_capture) does.
    pub fn is_capture(&self) -> bool {
        !self.is_symbol_rate_input() && self.pilots.is_none()
    }

    /// The band to search, in cycles per sample.
    pub fn band_per_sample(&self) -> Option<(f64, f64)> {
        let rate = self.sample_rate.unwrap_or(1.0);
        let (low, high) = self.band?;
        let is_rf = low >= rate / 2.0 && self.sample_rate.is_some();
        let centre = self.centre_frequency.filter(|_| is_rf).unwrap_or(0.0);
        Some((((low - centre) / rate).max(-0.5), ((high - centre) / rate).min(0.5)))
    }

    pub(crate) fn capture_settings(&self) -> Settings {
        Settings {
            samples_per_symbol: self.sps,
            rolloff: self.rolloff,
            band: self.band_per_sample().map_or(Band::COMPLEX, |(low, high)| Band { low, high }),
            max_symbols: self.max_symbols,
            summarises_spectrum: false,
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let require = |name, value: Option<f64>, is_valid: fn(f64) -> bool, requirement| {
            let invalid = value.filter(|&value| !is_valid(value));
            invalid.map_or(Ok(()), |v| Err(Error::bad_option(name, requirement, format!("{v:?}"))))
        };
        require("sps", self.sps, |sps| sps >= 1.0 && sps.is_finite(), "be finite and at least 1")?;
        require("rolloff", self.rolloff, |value| (0.0..=1.0).contains(&value), "be from 0 to 1")?;
        require(
            "sample_rate",
            self.sample_rate,
            |rate| rate > 0.0 && rate <= MAX_FREQUENCY_HZ,
            "be above 0 and at most 1e12",
        )?;
        require(
            "centre_frequency",
            self.centre_frequency,
            |centre| centre.abs() <= MAX_FREQUENCY_HZ,
            "be within ±1e12",
        )?;
        let Some((low, high)) = self.band else { return Ok(()) };
        let is_ascending = |(low, high): (f64, f64)| low < high;
        let requirement = if !is_ascending((low, high)) {
            "have its lower edge below its upper edge".to_owned()
        } else if !self.band_per_sample().is_some_and(is_ascending) {
            let limit = self.sample_rate.unwrap_or(1.0) / 2.0;
            format!("lie within half the sample rate (±{limit}) of the centre")
        } else {
            return Ok(());
        };
        Err(Error::bad_option("band", requirement, format!("{low} to {high}")))
    }

    /// Takes the trained model's pilots if none are given. If it classifies modulations, only the
    /// candidates that it was trained on are kept.
    pub(crate) fn apply_model_defaults(&mut self) -> Result<(), Error> {
        let Some(model) = self.model.clone() else { return Ok(()) };
        let feature_config = model.feature_config()?;
        if let (None, Some(pilots)) = (&self.pilots, &feature_config.pilots) {
            self.pilots = Some(pilots.options()?);
            self.sps = self.sps.or(Some(pilots.sps));
            self.rolloff = self.rolloff.or(Some(pilots.rolloff));
        }
        let mut trained = feature_config.candidates.clone();
        for class in model.built_in_classes().flatten() {
            if !trained.contains(&class) {
                trained.push(class);
            }
        }
        if feature_config.target != Target::Modulation || trained.is_empty() {
            return Ok(());
        }
        let names: Vec<&str> = self.candidates.iter().map(Constellation::name).collect();
        let shared = trained.iter().filter(|class| names.contains(&class.name()));
        let shared: Vec<Constellation> = shared.copied().map(Constellation::from).collect();
        if shared.is_empty() {
            let classes: Vec<&str> = trained.iter().map(|class| class.name()).collect();
            let requirement = format!("include a class of the model ({})", classes.join(", "));
            return Err(Error::bad_option("candidates", requirement, names.join(", ")));
        }
        self.candidates = shared;
        Ok(())
    }
}

impl From<&Options> for PulseConfig {
    fn from(options: &Options) -> Self {
        Self { samples_per_symbol: options.sps.unwrap_or(1.0), rolloff: options.rolloff }
    }
}
