//! One of an answer's plots, as an image or as SVG paths. Positions are percentages.

use std::fmt::Write;
use std::ops::Range;

use mimo_identify::{Plot, PlotData};

use super::axis::{Axis, to_percent};
use super::image::{encode_image, find_floor_and_peak};

/// The points that the curves of one plot have together, and that each has at most.
const MAX_PLOT_POINTS: usize = 2400;
const MAX_CURVE_POINTS: usize = 1200;
/// The fraction of a curve's values that may lie below its axis, such as the nulls of a response.
const CURVE_FLOOR_QUANTILE: f32 = 0.005;
/// The fraction of an image that has the darkest colour.
const IMAGE_FLOOR_QUANTILE: f32 = 0.02;
/// The margin above and below the curves, as a fraction of their range.
const MARGIN: f64 = 0.08;
/// A plot in dB spans at least this many, so that a flat response looks flat.
const MIN_SPAN_DB: f64 = 10.0;

pub struct PlotPanel {
    pub title: &'static str,
    pub x_axis: Axis,
    pub y_axis: Axis,
    /// A PNG file in Base64.
    pub image: Option<String>,
    pub curves: Vec<Curve>,
}

pub struct Curve {
    pub label: String,
    /// SVG path data.
    pub path: String,
}

impl PlotPanel {
    /// `None` if `plot` has no values.
    pub fn new(plot: &Plot) -> anyhow::Result<Option<Self>> {
        let (y_axis, image, curves) = match &plot.data {
            PlotData::Image { y_label, rows } if rows.iter().any(|row| !row.is_empty()) => {
                let y_axis = Axis::new((*y_label).into(), 0.0..rows.len() as f64, 5);
                (y_axis, Some(encode_image(rows, IMAGE_FLOOR_QUANTILE)?), Vec::new())
            }
            PlotData::Curves(curves) if curves.iter().any(|(_, values)| !values.is_empty()) => {
                let min_span = if plot.title.ends_with("(dB)") { MIN_SPAN_DB } else { 0.0 };
                let range = fit_range(curves, min_span);
                let point_count = MAX_PLOT_POINTS.div_ceil(curves.len()).min(MAX_CURVE_POINTS);
                let to_curve = |(label, values): &(String, Vec<f32>)| Curve {
                    label: label.clone(),
                    path: trace_path(values, &range, point_count),
                };
                let curves = curves.iter().map(to_curve).collect();
                (Axis::new(String::new(), range, 5), None, curves)
            }
            _ => return Ok(None),
        };
        let x_axis = Axis::new(plot.x_label.into(), plot.x_range.0..plot.x_range.1, 7);
        Ok(Some(Self { title: plot.title, x_axis, y_axis, image, curves }))
    }
}

/// From above the highest value down to below all but the lowest.
fn fit_range(curves: &[(String, Vec<f32>)], min_span: f64) -> Range<f64> {
    let values = curves.iter().flat_map(|(_, values)| values).copied().collect();
    let (floor, peak) = find_floor_and_peak(values, CURVE_FLOOR_QUANTILE);
    let span = f64::from(peak - floor).max(min_span);
    let half_span = if span > 0.0 { (0.5 + MARGIN) * span } else { 1.0 };
    let centre = f64::from(floor.midpoint(peak));
    centre + half_span..centre - half_span
}

/// A line through `values`, with a gap at each that is not finite. Of more than `max_point_count`
/// values it keeps the extremes of each group, so that short pulses remain visible.
fn trace_path(values: &[f32], range: &Range<f64>, max_point_count: usize) -> String {
    let group_length = (2 * values.len()).div_ceil(max_point_count).max(1);
    let last_index = values.len().saturating_sub(1).max(1) as f64;
    let (mut path, mut command) = (String::new(), 'M');
    for first in (0..values.len()).step_by(group_length) {
        let group =
            (first..values.len().min(first + group_length)).filter(|&i| values[i].is_finite());
        let compare = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        let Some((low, high)) = group.clone().min_by(compare).zip(group.max_by(compare)) else {
            command = 'M';
            continue;
        };
        for index in [low.min(high), low.max(high)].into_iter().take(1 + usize::from(low != high)) {
            let (x, y) =
                (100.0 * index as f64 / last_index, to_percent(values[index].into(), range));
            write!(path, "{command}{x:.2} {y:.1}").expect("a `String` accepts any text");
            command = 'L';
        }
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn path_has_a_gap_at_a_missing_value() {
        let path = trace_path(&[0.0, 1.0, f32::NAN, 2.0, 0.0], &(2.0..0.0), 100);
        assert_eq!(path, "M0.00 100.0L25.00 50.0M75.00 0.0L100.00 100.0");
    }

    #[test]
    fn decimation_keeps_a_single_pulse() {
        let mut values = vec![0.0; 100_001];
        values[12_340] = 1.0;
        let path = trace_path(&values, &(1.0..0.0), 200);
        assert!(path.contains("L12.34 0.0") && path.matches('L').count() <= 200);
    }
}
