use mimo_core::FrameView;
use pilot_sync::{Assignment, Burst, Layout, Peak, ProjectionEnergies, Projector, Timing};

use crate::bayes::{Bayes, Context};
use crate::glrt::Glrt;
use crate::settings::{validate_noise_var, validate_pfa};
use crate::{Count, Error, Hml, HmlFit, Method, Settings};

/// Counts transmit antennas from pilots. Prepare it once, and share it between threads.
#[derive(Clone, Debug)]
pub struct Detector {
    layout: Layout,
    settings: Settings,
    is_synchronous: bool,
    /// ln L.
    log_length: f64,
    projector: Projector,
    engine: Engine,
}

#[derive(Clone, Debug)]
enum Engine {
    Bayes(Box<Bayes>),
    Glrt(Glrt),
    Hml(Hml),
    /// Selects the count with the highest score.
    MaxScore,
}

impl Detector {
    /// Checks that the settings are compatible with the pilots, and prepares the templates.
    ///
    /// # Errors
    /// If `pfa`, `noise_var` or `timing` is out of range, if the method needs a noise variance that
    /// is not given, or if it is incompatible with the layout.
    pub fn new(layout: Layout, timing: &Timing, settings: Settings) -> Result<Self, Error> {
        validate_pfa(settings.pfa)?;
        settings.noise_var.map(validate_noise_var).transpose()?;
        let projector = match settings.method {
            Method::Correlation => Projector::correlating(&layout, timing),
            Method::CorrelationNoDelay => {
                Projector::correlating(&layout, &fix_at_earliest_delay(timing))
            }
            _ => Projector::new(&layout, timing),
        }?;
        let engine = Engine::new(&layout, timing, settings)?;
        Ok(Self {
            log_length: (layout.book().length() as f64).ln(),
            layout,
            settings,
            is_synchronous: *timing == Timing::Synchronous,
            projector,
            engine,
        })
    }

    /// The pilots that are detected.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The method, and what it assumes.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Counts the antennas in a frame, which may continue after the pilots.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots or not finite, or for a GLRT with
    /// [`Assignment::Separate`].
    #[inline]
    pub fn count(&self, frame: FrameView<'_>) -> Result<Count, Error> {
        match &self.engine {
            Engine::Bayes(bayes) => bayes.count(frame, &self.projector),
            Engine::Glrt(glrt) => self.count_by_tests(glrt, frame),
            Engine::Hml(hml) => {
                let fits = self.fit_by_em(hml, frame, 1..=self.layout.max_tx())?;
                Ok(select_max_score(fits.len(), |count| fits[count - 1]))
            }
            Engine::MaxScore => Ok(self.projector.fit(frame, |fits| self.count_by_scores(fits))?),
        }
    }

    /// The number of antennas in each frame, as [`Self::count`] gives it. For the methods that
    /// need only the sequences' energies, this is several times faster on short frames.
    ///
    /// # Errors
    /// As [`Self::count`], for the first such frame.
    pub fn count_each(&self, frames: &[FrameView<'_>]) -> Result<Vec<usize>, Error> {
        let mut counts = Vec::with_capacity(frames.len());
        match &self.engine {
            Engine::MaxScore => self.projector.fit_each(
                frames,
                #[inline(always)]
                |fits| counts.push(self.count_by_scores(fits).antennas),
            )?,
            Engine::Glrt(glrt) if self.layout.assignment() != Assignment::Separate => {
                self.projector.fit_each(frames, |fits| counts.push(glrt.count(fits)))?;
            }
            _ => return frames.iter().map(|&frame| Ok(self.count(frame)?.antennas)).collect(),
        }
        Ok(counts)
    }

    /// One count for bursts of one transmitter, each through a channel of its own. The detector
    /// must be synchronous, since a burst has been timed already.
    ///
    /// Bursts come from real receivers, so here the Bayesian count also allows for antennas that are
    /// dead, or whose noise is unequal or correlated, and for echoes and slow fading.
    ///
    /// # Errors
    /// If the detector is asynchronous or there are no bursts; otherwise as [`Self::count`].
    pub fn count_bursts(&self, bursts: &[Burst]) -> Result<Count, Error> {
        if !self.is_synchronous {
            return Err(Error::IncompatibleConfig {
                method: self.settings.method,
                requirement: "synchronous timing to count bursts",
            });
        }
        let pilots = Burst::stacked_pilots(bursts)?;
        let count = match &self.engine {
            Engine::Bayes(bayes) => {
                bayes.count_received(pilots.view(), &Context::from_bursts(bursts))
            }
            _ => self.count(pilots.view()),
        }?;
        Ok(Count {
            delay_symbols: bursts.first().map_or(0.0, |burst| burst.delay_symbols),
            ..count
        })
    }

    /// The statistic for MIMO, with the layout's `max_tx` antennas, against SIMO.
    ///
    /// For the GLRTs and ML it is Λ of eq. 14, with a delay for each hypothesis when asynchronous.
    /// For the others it is the difference of the two hypotheses' scores: correlations for eq. 18,
    /// log-likelihoods for HML, and log-posteriors for the Bayesian count.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    #[inline]
    pub fn mimo_statistic(&self, frame: FrameView<'_>) -> Result<f64, Error> {
        let max_tx = self.layout.max_tx();
        match &self.engine {
            Engine::Bayes(bayes) => bayes
                .count(frame, &self.projector)
                .map(|count| count.log_posterior[max_tx] - count.log_posterior[1]),
            Engine::Hml(hml) => {
                self.fit_by_em(hml, frame, [max_tx, 1]).map(|fits| fits[0].value - fits[1].value)
            }
            Engine::Glrt(_) | Engine::MaxScore => Ok(self.projector.fit(frame, |fits| {
                let score = |count| self.score(fits, count).value;
                score(max_tx) - score(1)
            })?),
        }
    }

    /// The book's rows that `count` antennas most likely sent in a synchronous frame, the most
    /// likely first.
    ///
    /// # Errors
    /// If the frame is shorter than the pilots, or not finite.
    pub fn sequences(&self, frame: FrameView<'_>, count: usize) -> Result<Vec<usize>, Error> {
        Ok(self.projector.project(frame)?.sequences(count).to_vec())
    }

    #[inline]
    fn count_by_tests(&self, glrt: &Glrt, frame: FrameView<'_>) -> Result<Count, Error> {
        if self.layout.assignment() == Assignment::Separate {
            let requirement =
                "the assignment `any` or `first` to count; ml counts with separate sequences";
            return Err(Error::IncompatibleConfig { method: self.settings.method, requirement });
        }
        let count = |fits: &ProjectionEnergies<'_>| {
            let (antennas, max_tx) = (glrt.count(fits), self.layout.max_tx());
            let is_noise_unknown = self.settings.noise_var.is_none() && fits.dimensions() == max_tx;
            let needs_noise_var =
                is_noise_unknown && fits.total() > 0.0 && (antennas == 0 || antennas + 1 == max_tx);
            (antennas, fits.peak(antennas).delay, needs_noise_var)
        };
        let (antennas, delay_symbols, needs_noise_var) = self.projector.fit(frame, count)?;
        Ok(Count { antennas, delay_symbols, needs_noise_var, ..Count::default() })
    }

    #[inline(always)]
    fn count_by_scores(&self, fits: &ProjectionEnergies<'_>) -> Count {
        select_max_score(
            self.layout.max_tx(),
            #[inline(always)]
            |count| self.score(fits, count),
        )
    }

    /// The score of `count` antennas at their best delay.
    #[inline(always)]
    fn score(&self, fits: &ProjectionEnergies<'_>, count: usize) -> Peak {
        let Peak { delay, value: explained } = fits.peak(count);
        let value = match (self.settings.method, self.settings.noise_var) {
            // Eq. 18: the pilots of j antennas are divided by √j.
            (Method::Correlation | Method::CorrelationNoDelay, _) => explained / count as f64,
            (Method::Mdl, Some(noise_var)) => {
                explained / noise_var - (fits.antennas() * count) as f64 * self.log_length
            }
            _ => explained,
        };
        Peak { delay, value }
    }

    /// The HML log-likelihood and delay of each of `counts`.
    fn fit_by_em(
        &self,
        hml: &Hml,
        frame: FrameView<'_>,
        counts: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Peak>, Error> {
        let max_tx = self.layout.max_tx();
        let residual_variance = self.projector.fit(frame, |fits| {
            let residual = (fits.total() - fits.peak(max_tx).value).max(1e-6 * fits.total());
            residual / (frame.antennas() * (fits.dimensions() - max_tx).max(1)) as f64
        })?;
        let noise_var = self.settings.noise_var.unwrap_or(residual_variance.max(f64::MIN_POSITIVE));
        let peak = |fit: HmlFit| Peak { delay: fit.delay_symbols, value: fit.log_likelihood };
        counts.into_iter().map(|count| hml.fit(frame, count, noise_var).map(peak)).collect()
    }
}

impl Engine {
    fn new(layout: &Layout, timing: &Timing, settings: Settings) -> Result<Self, Error> {
        let (method, noise_known) = (settings.method, settings.noise_var.is_some());
        let has_noise_subspace = layout.book().length() > layout.max_tx();
        match method {
            Method::Bayes => {
                Ok(Self::Bayes(Box::new(Bayes::new(layout, timing, settings.noise_var)?)))
            }
            Method::Glrt | Method::GlrtGaussian => Glrt::new(layout, settings).map(Self::Glrt),
            Method::Hml if layout.max_tx() > Hml::MAX_TX => {
                Err(Error::HmlAntennas(layout.max_tx()))
            }
            Method::Hml if noise_known || has_noise_subspace => {
                Hml::new(layout.book(), timing).map(Self::Hml)
            }
            Method::Mdl if noise_known => Ok(Self::MaxScore),
            Method::Hml | Method::Mdl => Err(Error::NeedsNoiseVar(method)),
            Method::Ml | Method::Correlation | Method::CorrelationNoDelay => Ok(Self::MaxScore),
        }
    }
}

/// The count from 1 to `max_tx` with the highest score; of equals, the largest.
#[inline(always)]
fn select_max_score(max_tx: usize, score: impl Fn(usize) -> Peak) -> Count {
    let (mut antennas, mut best) = (1, score(1));
    for count in 2..max_tx + 1 {
        let peak = score(count);
        (antennas, best) = std::hint::select_unpredictable(
            peak.value >= best.value,
            (count, peak),
            (antennas, best),
        );
    }
    Count { antennas, delay_symbols: best.delay, ..Count::default() }
}

fn fix_at_earliest_delay(timing: &Timing) -> Timing {
    let mut timing = timing.clone();
    if let Timing::Asynchronous { delays, .. } = &mut timing {
        *delays = *delays.start()..=*delays.start();
    }
    timing
}
