//! Views of a signal that a report can draw.

/// One view of a signal, such as its envelope or its resource grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Plot {
    /// What is shown, with its unit.
    pub title: &'static str,
    /// The horizontal axis, with its unit.
    pub x_label: &'static str,
    /// The abscissas of the first and the last value.
    pub x_range: (f64, f64),
    /// The values.
    pub data: PlotData,
}

/// Values at evenly spaced abscissas. NaN marks a missing value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PlotData {
    /// Curves, each with its label.
    Curves(Vec<(String, Vec<f32>)>),
    /// The rows of an image, from the top.
    Image {
        /// The vertical axis.
        y_label: &'static str,
        /// Levels in dB.
        rows: Vec<Vec<f32>>,
    },
}
