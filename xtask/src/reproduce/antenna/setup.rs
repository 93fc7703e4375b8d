//! The paper's link, the detectors for it, and the loop over its frames.

use antenna_detect::{Detector, Method, Settings};
use anyhow::Result;
use mimo_core::{Constellation, Frame, FrameView, Modulation, Stream, from_db};
use mimo_experiments::{Plan, Proportion};
use pilot_sync::{Assignment, Layout, PilotBook, Pulse, Timing};
use relay_sim::{DirectLink, DirectParams, GroundTruth};

use crate::reproduce::Run;

pub const RECEIVERS: usize = 4;
pub const SAMPLES_PER_SYMBOL: f64 = 4.0;
/// Keeps this part's experiments apart from those of the others.
const FIRST_EXPERIMENT: u32 = 3_000_000;

#[derive(Clone, Copy)]
pub struct Setup {
    /// The antennas of the MIMO hypothesis, or the maximum of a count.
    pub max_tx: usize,
    /// The number of pilots.
    pub length: usize,
    pub snr_db: f64,
    pub assignment: Assignment,
    /// With pulses: the minimum delay and the delay spread, in symbols.
    pub delay: Option<(f64, f64)>,
    /// QPSK symbols after the pilots.
    pub payload: usize,
}

/// One simulated frame.
pub struct Received<'a> {
    pub frame: FrameView<'a>,
    pub sent: FrameView<'a>,
    pub truth: GroundTruth,
    pub stream: &'a mut Stream,
}

impl Setup {
    /// Synchronous, nested pilots.
    pub fn new(max_tx: usize, length: usize, snr_db: f64) -> Self {
        Self { max_tx, length, snr_db, assignment: Assignment::First, delay: None, payload: 0 }
    }

    /// With the paper's delay of up to half a symbol, after the first pulse's leading half.
    pub fn asynchronous(self) -> Self {
        Self { delay: Some((Pulse::PAPER.span() as f64 / 2.0, 0.5)), ..self }
    }

    pub fn noise_var(&self) -> f64 {
        from_db(-self.snr_db)
    }

    pub fn layout(&self) -> Result<Layout> {
        Ok(Layout::new(PilotBook::hadamard(self.length)?, self.assignment, Some(self.max_tx))?)
    }

    pub fn timing(&self) -> Timing {
        self.delay.map_or(Timing::Synchronous, |(min_delay, spread)| Timing::Asynchronous {
            pulse: Pulse::PAPER,
            samples_per_symbol: SAMPLES_PER_SYMBOL,
            delays: min_delay..=min_delay + spread,
        })
    }

    /// Every method but the default is given the noise level.
    pub fn detector(&self, method: Method) -> Result<Detector> {
        let noise_var = (method != Method::Bayes).then(|| self.noise_var());
        self.detector_with(Settings { method, noise_var, ..Settings::default() })
    }

    pub fn detector_with(&self, settings: Settings) -> Result<Detector> {
        Ok(Detector::new(self.layout()?, &self.timing(), settings)?)
    }

    /// Measures `frames` frames from each number of `antennas`, and returns a list for each.
    ///
    /// Experiments share their random numbers only if `figure` and the setup are the same.
    pub fn measure<T: Send>(
        &self,
        run: &Run,
        figure: u32,
        antennas: &[usize],
        frames: u64,
        measure: impl Fn(Received<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let links = antennas.iter().map(|&tx| self.build_link(tx)).collect::<Result<Vec<_>>>()?;
        let (qpsk, mut results) = (qpsk(), Vec::from_iter(antennas.iter().map(|_| Vec::new())));
        let plan = Plan::new(self.derive_seed(run, figure), antennas.len(), frames);
        plan.sized_for(RECEIVERS * (self.length + self.payload)).run(
            |(sent, frame): &mut (Frame, Frame), trial| {
                let stream = &mut trial.stream;
                sent.resize(antennas[trial.point], self.payload);
                stream.fill_symbols(qpsk.points(), sent.as_mut_slice());
                let truth = links[trial.point].transmit(sent.view(), stream, frame)?;
                measure(Received { frame: frame.view(), sent: sent.view(), truth, stream })
            },
            |point, result| results[point].push(result),
        )?;
        Ok(results)
    }

    fn derive_seed(&self, run: &Run, figure: u32) -> u64 {
        let sizes = (self.max_tx * 17 + self.length) * 3 + self.assignment as usize;
        let level = (2.0 * (self.snr_db + 20.0)) as u32;
        run.derive_seed(FIRST_EXPERIMENT + (figure * 500 + sizes as u32) * 100 + level)
    }

    fn build_link(&self, tx_antennas: usize) -> Result<DirectLink> {
        let params = DirectParams {
            tx_antennas,
            rx_antennas: RECEIVERS,
            pilots: Some(format!("hadamard:{}", self.length)),
            assignment: self.assignment,
            sps: self.delay.map_or(1.0, |_| SAMPLES_PER_SYMBOL),
            rolloff: Pulse::PAPER.rolloff(),
            pulse_span: Some(Pulse::PAPER.span()),
            delay_symbols: self.delay.map(|(min_delay, _)| min_delay),
            delay_spread_symbols: self.delay.map_or(0.0, |(_, spread)| spread),
            ..DirectParams::default()
        };
        Ok(DirectLink::new(&params, self.snr_db)?)
    }
}

pub fn qpsk() -> Constellation {
    Modulation::Qpsk.constellation()
}

/// The frequency of each of several outcomes, over all of the lists.
pub fn count_rates(outcomes: &[Vec<Vec<bool>>]) -> Vec<Proportion> {
    let rate = |i: usize| outcomes.iter().flatten().map(|frame| frame[i]).collect();
    (0..outcomes[0][0].len()).map(rate).collect()
}
