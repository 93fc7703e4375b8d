//! ROC curves, and the areas under them.

use antenna_detect::Method;
use anyhow::Result;
use mimo_experiments::{Estimate, Plot, Proportion, Series};

use super::setup::{Received, Setup};
use crate::reproduce::Run;

/// A statistic on equally many SIMO and MIMO frames.
pub struct Roc {
    /// Both ascending.
    simo: Vec<f64>,
    mimo: Vec<f64>,
    pub area: Area,
}

/// DeLong's terms, one for each pair of frames: their mean is the area under the curve, and their
/// variance gives its standard error. They subtract term by term, so shared frames narrow a
/// difference.
pub struct Area(Vec<f64>);

const FALSE_ALARMS: [f64; 12] = [0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];

impl Roc {
    /// The curve of each of `methods`, on the same frames.
    pub fn measure_methods<const N: usize>(
        run: &Run,
        figure: u32,
        setup: Setup,
        methods: [Method; N],
    ) -> Result<[Self; N]> {
        let detectors = methods.map(|method| setup.detector(method));
        let detectors = detectors.into_iter().collect::<Result<Vec<_>>>()?;
        Self::measure(run, figure, setup, run.select_size(1000, 50_000, 400_000), |received| {
            let mut statistics = [0.0; N];
            for (statistic, detector) in statistics.iter_mut().zip(&detectors) {
                *statistic = detector.mimo_statistic(received.frame)?;
            }
            Ok(statistics)
        })
    }

    /// The curve of each of `statistics`, on the same frames.
    pub fn measure<const N: usize>(
        run: &Run,
        figure: u32,
        setup: Setup,
        frames: u64,
        statistics: impl Fn(Received<'_>) -> Result<[f64; N]> + Sync,
    ) -> Result<[Self; N]> {
        let results = setup.measure(run, figure, &[1, setup.max_tx], frames, statistics)?;
        let column =
            |truth: usize, i: usize| Vec::from_iter(results[truth].iter().map(|row| row[i]));
        Ok(std::array::from_fn(|i| Self::new(&column(0, i), &column(1, i))))
    }

    fn new(simo_frames: &[f64], mimo_frames: &[f64]) -> Self {
        let [simo, mimo] = [simo_frames, mimo_frames].map(|values| {
            let mut sorted = values.to_vec();
            sorted.sort_unstable_by(f64::total_cmp);
            sorted
        });
        let below = |sorted: &[f64], value: f64| {
            sorted.partition_point(|&other| other < value) as f64 / sorted.len() as f64
        };
        let pairs = simo_frames.iter().zip(mimo_frames);
        let both = Vec::from_iter(pairs.map(|(&s, &m)| below(&simo, m) + 1.0 - below(&mimo, s)));
        let area = both.iter().sum::<f64>() / (2 * both.len()) as f64;
        Self { simo, mimo, area: Area(both.iter().map(|term| term - area).collect()) }
    }

    pub fn series(&self, name: impl Into<String>, colour: usize) -> Series {
        let point = |false_alarms: f64| {
            let threshold = self.simo[((1.0 - false_alarms) * self.simo.len() as f64) as usize];
            let detected: Proportion = self.mimo.iter().map(|&value| value > threshold).collect();
            (false_alarms, detected.estimate())
        };
        Series::measured(name, FALSE_ALARMS.map(point)).colour(colour)
    }
}

impl Area {
    pub fn minus(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(a, b)| a - b).collect())
    }

    pub fn percent(&self) -> Estimate {
        Estimate::mean(&self.0).percent()
    }
}

/// Empty axes for ROC curves.
pub fn create_axes() -> Plot {
    Plot::new("False-alarm probability", "Detection probability").y_range(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn area_is_the_fraction_of_correctly_ordered_pairs() {
        let roc = Roc::new(&[3.0, 0.0, 1.0], &[2.0, 4.0, 0.5]);
        assert!((roc.area.percent().value - 100.0 * 6.0 / 9.0).abs() < 1e-9);
    }
}
