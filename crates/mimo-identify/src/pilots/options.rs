use antenna_detect::{Detector, Method, Settings};
use pilot_sync::{Assignment, Layout, PilotBook, Timing};

use crate::error::Error;

/// The pilots that open each frame or burst, and how to count antennas from them.
#[derive(Clone, Debug, PartialEq)]
pub struct PilotOptions {
    /// The sequences that antennas may send.
    pub book: PilotBook,
    /// Which of them the antennas use.
    pub assignment: Assignment,
    /// The maximum number of transmit antennas; by default as many as the book allows, up to 8.
    pub max_tx: Option<usize>,
    /// The noise variance per complex sample, in the units of the samples.
    pub noise_var: Option<f64>,
    /// The counting method.
    pub method: Method,
    /// For the GLRTs only: the probability of overestimating the count; by default 0.01.
    pub pfa: Option<f64>,
}

impl PilotOptions {
    /// The Bayesian count, for any assignment and an unknown noise level.
    pub fn new(book: PilotBook) -> Self {
        Self {
            book,
            assignment: Assignment::Any,
            max_tx: None,
            noise_var: None,
            method: Method::Bayes,
            pfa: None,
        }
    }

    pub(super) fn build_detector(&self) -> Result<Detector, Error> {
        if self.pfa.is_some() && !self.method.has_threshold() {
            let requirement = "be glrt or glrt-gaussian when `pfa` is set";
            return Err(Error::bad_option("method", requirement, self.method));
        }
        if self.assignment == Assignment::Separate && self.method.has_threshold() {
            return Err(Error::bad_option("assignment", "be any or first for a GLRT", "separate"));
        }
        let layout = Layout::new(self.book.clone(), self.assignment, self.max_tx)?;
        let pfa = self.pfa.unwrap_or(Settings::default().pfa);
        let settings = Settings { method: self.method, noise_var: self.noise_var, pfa };
        Ok(Detector::new(layout, &Timing::Synchronous, settings)?)
    }
}
