//! An axis with its ticks. Positions are percentages of its length.

use std::ops::Range;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

pub struct Axis {
    pub title: String,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// `range` runs from the left or from the top.
    pub fn new(title: String, range: Range<f64>, max_ticks: usize) -> Self {
        let ascending = range.start.min(range.end)..range.start.max(range.end);
        let is_drawable = (ascending.end - ascending.start).is_normal();
        let coordinate = is_drawable.then(|| RangedCoordf64::from(ascending));
        let values = coordinate.map_or(Vec::new(), |coordinate| coordinate.key_points(max_ticks));
        let step = if let [first, second, ..] = values[..] { second - first } else { 1.0 };
        let decimals = (-step.log10() - 1e-6).ceil().max(0.0) as usize;
        let tick = |value: f64| (to_percent(value, &range), format!("{:.decimals$}", value + 0.0));
        Self { title, ticks: values.into_iter().map(tick).collect() }
    }
}

pub fn to_percent(value: f64, range: &Range<f64>) -> f64 {
    // Adding zero turns −0 into 0.
    (100.0 * (value - range.start) / (range.end - range.start)).clamp(0.0, 100.0) + 0.0
}
