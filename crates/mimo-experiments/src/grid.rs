//! A checked scenario, which simulates its frames.

use std::sync::Arc;

use mimo_core::{Constellation, Frame, FrameView, Modulation, Stream};
use mimo_identify::FeatureConfig;
use relay_sim::{DirectParams, GroundTruth, Link, LinkParams, NarrowbandParams};
use serde_json::Value;

use crate::axes::{Axes, ensure_distinct};
use crate::link_cache::{LinkCache, PreparedLink};
use crate::scenario::to_field_map;
use crate::{Impairment, Plan, Scenario, ScenarioError, Trial};

/// A [`Scenario`] that has been checked at each of its points.
///
/// Frames are numbered point by point, with the SNR changing fastest. Within a point the
/// modulations alternate.
#[derive(Clone, Debug)]
pub struct Grid {
    scenario: Scenario,
    constellations: Vec<Constellation>,
    varied: Vec<String>,
    points: Vec<Point>,
    plan: Plan,
    links: LinkCache,
    impairments: Vec<Arc<dyn Impairment>>,
}

/// One combination of a scenario's lists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Point {
    /// The link's parameters.
    pub params: LinkParams,
    /// The mean SNR.
    pub snr_db: f64,
    /// The number of streams sent.
    pub tx_antennas: usize,
    /// Payload symbols on each stream.
    pub symbols: usize,
    /// A frame's antennas and samples.
    pub shape: (usize, usize),
    /// The value of each of [`Grid::varied`].
    pub settings: Vec<String>,
}

/// What was sent in one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Label {
    /// The frame's number.
    pub frame: u64,
    /// An index into [`Grid::points`].
    pub point: usize,
    /// An index into the scenario's modulations.
    pub class: usize,
    /// That modulation, which a narrowband link does not use.
    pub modulation: Modulation,
    /// The name of what is sent: that of `modulation`, or of a narrowband link's waveform.
    pub name: &'static str,
    /// The number of streams sent.
    pub tx_antennas: usize,
}

/// One simulated frame.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sample<'a> {
    /// What was sent.
    pub label: Label,
    /// Over which link.
    pub point: &'a Point,
    /// What was received.
    pub frame: FrameView<'a>,
    /// The frame's channel and noise.
    pub truth: GroundTruth,
    /// The frame's random numbers, for any further draws.
    pub stream: &'a mut Stream,
}

/// What a thread keeps from one frame to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    frame: Frame,
    link: Option<PreparedLink>,
}

const MAX_POINTS: usize = 100_000;
const MAX_FRAMES: u64 = 1_000_000_000;

impl Grid {
    /// Checks every value of the scenario.
    ///
    /// # Errors
    /// If a value is invalid, or the grid exceeds a limit.
    pub fn new(scenario: &Scenario) -> Result<Self, ScenarioError> {
        check_scenario(scenario)?;
        let axes = Axes::new(&scenario.link)?;
        let per_link = scenario.symbols.len() * scenario.snr_db.len();
        if axes.combination_count().saturating_mul(per_link) > MAX_POINTS {
            return Err(ScenarioError::TooLarge("100,000 grid points"));
        }
        let mut varied: Vec<String> = axes.varied_keys().cloned().collect();
        varied.extend((scenario.symbols.len() > 1).then(|| "symbols".to_owned()));
        let mut points = Vec::new();
        // A link validates its SNR independently of its parameters, so the extremes suffice.
        let snrs = || scenario.snr_db.iter().copied();
        let [min_snr_db, max_snr_db] =
            [snrs().min_by(f64::total_cmp), snrs().max_by(f64::total_cmp)];
        for combination in 0..axes.combination_count() {
            let params = axes.combination(combination)?;
            let link = Link::new(&params, min_snr_db.unwrap_or_default())?;
            max_snr_db
                .filter(|_| max_snr_db != min_snr_db)
                .map(|max_snr_db| Link::new(&params, max_snr_db))
                .transpose()?;
            for &symbols in &scenario.symbols {
                let point = Point::new(&params, &link, symbols, &varied)?;
                points.extend(snrs().map(|snr_db| Point { snr_db, ..point.clone() }));
            }
        }
        let max_sample_count = points.iter().map(|point| point.shape.0 * point.shape.1).max();
        let classes = select_classes(scenario, &points)?;
        let per_point = scenario.frames * classes.len() as u64;
        Ok(Self {
            plan: Plan::new(scenario.seed, points.len(), per_point)
                .sized_for(max_sample_count.unwrap_or(1)),
            scenario: Scenario { link: axes.to_table(), ..scenario.clone() },
            constellations: classes.iter().map(|m| m.constellation()).collect(),
            varied,
            points,
            links: LinkCache::default(),
            impairments: Vec::new(),
        })
    }

    /// The same grid with `impairment` applied to every frame, after any earlier ones.
    pub fn with_impairment(mut self, impairment: Arc<dyn Impairment>) -> Self {
        self.impairments.push(impairment);
        self
    }

    /// The scenario, with every default filled in.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The constellation of each class.
    pub fn constellations(&self) -> &[Constellation] {
        &self.constellations
    }

    /// The keys that take several values, other than `snr_db`.
    pub fn varied(&self) -> &[String] {
        &self.varied
    }

    /// Every point, of which there is at least one.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The number of frames over all points and modulations.
    pub fn frames(&self) -> u64 {
        self.plan.trials()
    }

    /// What is sent in each frame.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        (0..self.frames()).map(|frame| self.label(frame))
    }

    /// Simulates and measures every frame on rayon's threads, and collects the results in order.
    ///
    /// # Errors
    /// The first error of `measure`, in frame order.
    pub fn run<T: Send, E: Send>(
        &self,
        measure: impl Fn(Sample<'_>) -> Result<T, E> + Sync,
        mut collect: impl FnMut(Label, T) + Send,
    ) -> Result<(), E> {
        self.plan.run(
            |scratch, trial| {
                let sample = self.simulate(trial, scratch);
                Ok((sample.label, measure(sample)?))
            },
            |_, (label, result)| collect(label, result),
        )
    }

    /// The seed that the frames are simulated from.
    pub fn seed(&self) -> u64 {
        self.plan.seed()
    }

    /// The same grid simulated from the seed 2⁶³ away, whose frames share nothing with these.
    pub fn with_held_out_seed(self) -> Self {
        Self { plan: self.plan.with_held_out_seed(), ..self }
    }

    /// Whether the frames reuse the random streams of a model's training frames.
    pub fn overlaps_training(&self, feature_config: &FeatureConfig) -> bool {
        feature_config.simulation.is_some_and(|training| training.seed == self.seed())
    }

    /// Checks that every point has `sps` samples per symbol.
    ///
    /// # Errors
    /// If one has another value.
    pub fn check_sps(&self, sps: f64) -> Result<(), ScenarioError> {
        match self.points.iter().map(Point::sps).find(|&actual| actual != sps) {
            Some(actual) => {
                Err(ScenarioError::invalid_key("link.sps", format!("is {actual}, not {sps}")))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn plan(&self) -> Plan {
        self.plan
    }

    pub(crate) fn simulate<'a>(
        &'a self,
        trial: &'a mut Trial,
        scratch: &'a mut Scratch,
    ) -> Sample<'a> {
        let (label, stream) = (self.label(trial.index), &mut trial.stream);
        let (point, constellation) = (&self.points[label.point], &self.constellations[label.class]);
        let Scratch { frame, link } = scratch;
        link.take_if(|(cached_point, _)| *cached_point != label.point);
        let prepare = || point.link().expect("`Grid::new` checked the link");
        let (_, link) = link.get_or_insert_with(|| self.links.get(label.point, prepare));
        let truth = link.simulate(constellation, point.symbols, stream, frame);
        let truth = truth.expect("a link rejects only a frame's size, which `Point::new` checked");
        for impairment in &self.impairments {
            impairment.apply(&mut Vec::from_iter(frame.rows_mut()), stream);
        }
        Sample { label, point, frame: frame.view(), truth, stream }
    }

    fn label(&self, frame: u64) -> Label {
        let classes = self.constellations.len() as u64;
        let (point, class) =
            ((frame / classes / self.scenario.frames) as usize, (frame % classes) as usize);
        let (tx_antennas, modulation) =
            (self.points[point].tx_antennas, self.scenario.modulations[class]);
        let name = self.points[point]
            .narrowband()
            .map_or(modulation.name(), |params| params.waveform.name());
        Label { frame, point, class, modulation, name, tx_antennas }
    }
}

impl Point {
    /// Prepares the point's link.
    ///
    /// # Errors
    /// If the parameters or the SNR are invalid.
    pub fn link(&self) -> Result<Link, ScenarioError> {
        Ok(Link::new(&self.params, self.snr_db)?)
    }

    /// The link's parameters, if it is the direct one.
    pub fn direct(&self) -> Option<&DirectParams> {
        match &self.params {
            LinkParams::Direct(params) => Some(params),
            _ => None,
        }
    }

    /// The link's parameters, if it is the narrowband one.
    pub fn narrowband(&self) -> Option<&NarrowbandParams> {
        match &self.params {
            LinkParams::Narrowband(params) => Some(params),
            _ => None,
        }
    }

    /// Samples per symbol.
    pub fn sps(&self) -> f64 {
        match &self.params {
            LinkParams::Relay(_) => 1.0,
            LinkParams::Direct(params) => params.sps,
            LinkParams::Narrowband(params) => params.sps,
        }
    }

    /// The point at 0 dB.
    fn new(
        params: &LinkParams,
        link: &Link,
        symbols: usize,
        varied: &[String],
    ) -> Result<Self, ScenarioError> {
        let shape = link.frame_shape(symbols)?;
        if shape.1 == 0 {
            return Err(ScenarioError::invalid_key(
                "symbols",
                "must be at least 1 without pilots, got 0",
            ));
        }
        let mut values = to_field_map(params);
        values.insert("symbols".to_owned(), symbols.into());
        let settings =
            varied.iter().map(|key| values.get(key).map(format_setting).unwrap_or_default());
        Ok(Self {
            params: params.clone(),
            snr_db: 0.0,
            tx_antennas: link.tx_antennas(),
            symbols,
            shape,
            settings: settings.collect(),
        })
    }
}

/// The modulations that alternate at each point. A narrowband point has one class, its waveform.
fn select_classes<'a>(
    scenario: &'a Scenario,
    points: &[Point],
) -> Result<&'a [Modulation], ScenarioError> {
    match points.first().and_then(Point::narrowband) {
        None => Ok(&scenario.modulations),
        Some(_) if scenario.modulations == Scenario::default().modulations => {
            Ok(&scenario.modulations[..1])
        }
        Some(_) => Err(ScenarioError::invalid_key(
            "modulations",
            "does not apply to a narrowband link; use `link.waveform`",
        )),
    }
}

fn check_scenario(scenario: &Scenario) -> Result<(), ScenarioError> {
    if !(1..=MAX_FRAMES).contains(&scenario.frames) {
        return Err(ScenarioError::invalid_key(
            "frames",
            format!("must be from 1 to {MAX_FRAMES}, got {}", scenario.frames),
        ));
    }
    ensure_distinct("symbols", &scenario.symbols)?;
    ensure_distinct("modulations", &scenario.modulations)?;
    ensure_distinct("snr_db", &scenario.snr_db)
}

/// A value as a table shows it: text without quotes or spaces, and whole numbers without a fraction.
fn format_setting(value: &Value) -> String {
    match (value.as_str(), value.as_f64()) {
        (Some(text), _) => text.split_whitespace().collect(),
        (_, Some(number)) => number.to_string(),
        _ => value.to_string(),
    }
}
