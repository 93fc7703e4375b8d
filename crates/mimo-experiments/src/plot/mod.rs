//! Curves with confidence intervals, and bars, as SVG for a page to embed.

mod draw;

use serde::Serialize;

use crate::Estimate;

/// Curves over one pair of axes, with a legend below them.
///
/// ```
/// use mimo_experiments::{Plot, Proportion, Series};
///
/// let accuracy = |hits| Proportion { hits, trials: 100 }.estimate().percent();
/// let svg = Plot::new("SNR (dB)", "Correct (%)")
///     .with(Series::measured("simulated", [(0.0, accuracy(61)), (5.0, accuracy(88))]))
///     .with(Series::theory("exact", [(0.0, 60.0), (5.0, 90.0)]).colour(0))
///     .to_svg()?;
/// assert!(svg.starts_with("<svg") && svg.contains("simulated"));
/// # Ok::<(), mimo_experiments::PlotError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Plot {
    /// The horizontal quantity, with its unit.
    pub x_label: String,
    /// The vertical quantity, with its unit.
    pub y_label: String,
    /// The curves.
    pub series: Vec<Series>,
    #[serde(skip)]
    x: Axis,
    #[serde(skip)]
    y: Axis,
}

/// One named curve.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Series {
    /// Its name in the legend; an empty name keeps it out of the legend.
    pub name: String,
    /// Each x with its y, in the order in which they are joined.
    pub points: Vec<(f64, Estimate)>,
    #[serde(skip)]
    colour: Option<usize>,
    #[serde(skip)]
    dashed: bool,
    #[serde(skip)]
    marked: bool,
}

/// Horizontal bars from zero, each with its name, interval and value.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Bars {
    /// The quantity, with its unit.
    pub label: String,
    /// Each bar's name and length, from the top.
    pub bars: Vec<(String, Estimate)>,
}

/// A plot could not be drawn.
#[derive(Debug, thiserror::Error)]
#[error("cannot draw the plot: {0}")]
pub struct PlotError(String);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Axis {
    log: bool,
    range: Option<(f64, f64)>,
}

impl Plot {
    /// Empty linear axes, whose ranges will fit the curves.
    pub fn new(x_label: impl Into<String>, y_label: impl Into<String>) -> Self {
        Self { x_label: x_label.into(), y_label: y_label.into(), ..Self::default() }
    }

    /// Adds a curve.
    pub fn with(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Adds several curves.
    pub fn with_all(mut self, series: impl IntoIterator<Item = Series>) -> Self {
        self.series.extend(series);
        self
    }

    /// Makes x logarithmic. Points that are not positive are omitted.
    pub fn log_x(self) -> Self {
        Self { x: Axis { log: true, ..self.x }, ..self }
    }

    /// Makes y logarithmic. Points that are not positive are omitted.
    pub fn log_y(self) -> Self {
        Self { y: Axis { log: true, ..self.y }, ..self }
    }

    /// Fixes the range of y. Points outside it are drawn at its edge.
    pub fn y_range(self, low: f64, high: f64) -> Self {
        Self { y: Axis { range: Some((low, high)), ..self.y }, ..self }
    }

    /// An `<svg>` element, in which all text is escaped.
    ///
    /// # Errors
    /// If the drawing backend fails.
    pub fn to_svg(&self) -> Result<String, PlotError> {
        draw::draw_plot(self).map_err(|error| PlotError(error.to_string()))
    }
}

impl Series {
    /// Measurements: a line through markers, with a band for the confidence interval.
    pub fn measured(
        name: impl Into<String>,
        points: impl IntoIterator<Item = (f64, Estimate)>,
    ) -> Self {
        let points = points.into_iter().collect();
        Self { name: name.into(), points, colour: None, dashed: false, marked: true }
    }

    /// Exact values: a dashed line with no markers.
    pub fn theory(name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let exact = |(x, value)| (x, Estimate { value, low: value, high: value });
        Self { marked: false, ..Self::measured(name, points.into_iter().map(exact)).dashed() }
    }

    /// Takes this colour of the palette, from 0, rather than that of its index in the plot.
    pub fn colour(self, colour: usize) -> Self {
        Self { colour: Some(colour), ..self }
    }

    /// Dashes the line.
    pub fn dashed(self) -> Self {
        Self { dashed: true, ..self }
    }
}

impl Bars {
    /// An `<svg>` element, in which all text is escaped.
    ///
    /// # Errors
    /// If the drawing backend fails.
    pub fn to_svg(&self) -> Result<String, PlotError> {
        draw::draw_bars(self).map_err(|error| PlotError(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_escaped() {
        let name = "<script>&";
        let series = Series::theory(name, [(0.0, 1.0), (1.0, 2.0)]);
        let bars = Bars { label: name.into(), bars: vec![(name.into(), series.points[0].1)] };
        for svg in [Plot::new(name, name).with(series).to_svg(), bars.to_svg()].map(Result::unwrap)
        {
            assert!(!svg.contains("<script") && svg.contains("&lt;script&gt;&amp;"));
        }
    }

    #[test]
    fn unrepresentable_points_get_no_marker() {
        let wide = |value| Estimate { value, low: f64::NEG_INFINITY, high: f64::INFINITY };
        let plot = |values: &[f64]| {
            let points = values.iter().map(|&value| (1.0, wide(value)));
            Plot::new("x", "y").with(Series::measured("", points))
        };
        let markers = |plot: Plot| plot.to_svg().unwrap().matches("<circle").count();
        assert_eq!(markers(plot(&[])), 0);
        assert_eq!(markers(plot(&[1e300]).y_range(2.0, 2.0)), 1);
        assert_eq!(markers(plot(&[0.0, f64::NAN, 0.1])), 2);
        assert_eq!(markers(plot(&[0.0, f64::NAN, 0.1]).log_x().log_y()), 1);
    }
}
