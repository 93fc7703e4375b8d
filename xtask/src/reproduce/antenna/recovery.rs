//! Fig. 8: the symbol error rate after the GLRT's decision.

use antenna_detect::threshold::Test;
use antenna_detect::{Method, recover};
use anyhow::Result;
use mimo_core::Matrix;
use mimo_experiments::{Estimate, Plot, Series};
use pilot_sync::ChannelEstimate;

use super::setup::{RECEIVERS, Received, Setup, qpsk};
use super::{DEFAULT, DEFAULT_COLOUR, format_db};
use crate::reproduce::Run;
use crate::reproduce::findings::{Claim, Section, Verdict};

const FALSE_ALARMS: [f64; 9] = [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.2, 0.5];

/// One frame's statistics, and its error rates.
struct Outcome {
    /// Λ/σ².
    glrt: f64,
    default_detects_mimo: bool,
    is_mimo: bool,
    /// The symbol error rate if the decision is SIMO, and if it is MIMO.
    errors: [f64; 2],
    errors_with_channel: f64,
}

pub fn add_figure_8(run: &Run, section: &mut Section) -> Result<()> {
    section.add_heading("The data after the decision");
    section.add_text(
        "Half of the frames are SIMO. Each has 8 pilots and 96 QPSK symbols, recovered by ML with \
         the least-squares channel. A stream that is missed or spurious counts as all errors.",
    );
    let (mut excess, mut rise) = (Vec::new(), Vec::new());
    for (letter, tx, snr_db) in [('a', 2, 0.0), ('b', 2, 5.0), ('c', 4, 0.0), ('d', 4, 5.0)] {
        let outcomes = measure_outcomes(run, Setup { payload: 96, ..Setup::new(tx, 8, snr_db) })?;
        let mean = |rate: &dyn Fn(&Outcome) -> f64| {
            Estimate::mean(&Vec::from_iter(outcomes.iter().map(rate))).percent()
        };
        let test = Test::new(RECEIVERS, tx, 8)?;
        let mut curve = Vec::new();
        for pfa in FALSE_ALARMS {
            let threshold = test.exact(pfa)?;
            curve.push((pfa, mean(&|frame| frame.errors_at(threshold))));
        }
        let level = |name: &str, rate: &dyn Fn(&Outcome) -> f64| {
            Series::measured(name, [1e-4, 0.5].map(|pfa| (pfa, mean(rate)))).dashed()
        };
        let plot = Plot::new("False-alarm probability", "Symbol errors (%)").log_x().with_all([
            Series::measured("after the GLRT", curve),
            level("system known", &Outcome::errors_with_count),
            level("channel known too", &|frame| frame.errors_with_channel),
            level(DEFAULT, &|frame| frame.errors[usize::from(frame.default_detects_mimo)])
                .colour(DEFAULT_COLOUR),
        ]);
        let caption = format!("Fig. 8{letter}. SIMO or 4×{tx}, {}", format_db(snr_db));
        section.add_exhibit(&format!("fig8{letter}"), caption, plot);
        if snr_db > 0.0 {
            let (strict, lenient) = (test.exact(0.003)?, test.exact(0.2)?);
            excess.push(mean(&|frame| frame.errors_at(strict) - frame.errors_with_count()));
            rise.push(mean(&|frame| frame.errors_at(lenient) - frame.errors_at(strict)));
        }
    }
    let statement = "At 5 dB a good threshold gives almost the errors of a known system";
    let verdict = Verdict::all(excess.iter().map(|&excess| Verdict::at_most(excess, 1.0)));
    section.add_claim(
        Claim::new("Fig. 8", statement, verdict)
            .value("more errors at 0.3% false alarms, 4×2", excess[0], " points", 2)
            .value("4×4", excess[1], " points", 2),
    );
    let verdict = Verdict::all(rise.iter().map(|&rise| Verdict::at_least(rise, 0.0)));
    section.add_claim(
        Claim::new("Fig. 8", "The errors rise with the false alarms", verdict)
            .value("rise from 0.3% to 20% false alarms, 4×2", rise[0], " points", 1)
            .value("4×4", rise[1], " points", 1),
    );
    Ok(())
}

impl Outcome {
    fn errors_at(&self, threshold: f64) -> f64 {
        self.errors[usize::from(self.glrt > threshold)]
    }

    fn errors_with_count(&self) -> f64 {
        self.errors[usize::from(self.is_mimo)]
    }
}

fn measure_outcomes(run: &Run, setup: Setup) -> Result<Vec<Outcome>> {
    let (glrt, default) = (setup.detector(Method::Glrt)?, setup.detector(Method::Bayes)?);
    let (sequences, qpsk) = (Vec::from_iter(0..setup.max_tx), qpsk());
    let measure = |Received { frame, sent, truth, .. }: Received<'_>| {
        let errors = |channel: &Matrix| -> Result<f64> {
            let actual = recover(frame.window(setup.length..frame.samples()), channel, &qpsk)?;
            let pairs = actual.as_slice().iter().zip(sent.rows().flatten());
            let symbols = actual.antennas().max(sent.antennas()) * setup.payload;
            Ok(1.0 - pairs.filter(|(actual, sent)| actual == sent).count() as f64 / symbols as f64)
        };
        let errors_assuming = |count: usize| {
            errors(&ChannelEstimate::new(frame, glrt.layout().book(), &sequences[..count])?.channel)
        };
        Ok(Outcome {
            glrt: glrt.mimo_statistic(frame)? / setup.noise_var(),
            default_detects_mimo: default.mimo_statistic(frame)? > 0.0,
            is_mimo: sent.antennas() > 1,
            errors: [errors_assuming(1)?, errors_assuming(setup.max_tx)?],
            errors_with_channel: errors(&truth.channel)?,
        })
    };
    let lists =
        setup.measure(run, 8, &[1, setup.max_tx], run.select_size(150, 3000, 30_000), measure)?;
    Ok(lists.into_iter().flatten().collect())
}
