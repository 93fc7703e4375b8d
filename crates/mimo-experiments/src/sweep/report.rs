//! A sweep's self-contained page.

use std::collections::HashMap;

use askama::Template;
use mimo_identify::Target;

use super::outcome::{Class, format_class};
use super::score::{ConfusionCounts, Scores, format_coordinates, list_coordinate_names};
use crate::manifest::GENERATOR;
use crate::order::sort_by_number;
use crate::{Error, Estimate, Grid, Plot, Series};

#[derive(Template)]
#[template(path = "sweep.html")]
struct Page<'a> {
    generator: &'a str,
    receiver: &'a str,
    frames: u64,
    points: usize,
    names: Vec<String>,
    sections: Vec<Section>,
    scenario: String,
}

struct Section {
    title: &'static str,
    /// Each plot's SVG and caption.
    figures: Vec<(String, String)>,
    /// The names of the predicted classes.
    predicted: Vec<String>,
    /// Each true class, with the percentage of its frames that got each answer.
    confusion: Vec<(String, Vec<f64>)>,
    rows: Vec<(Vec<String>, Estimate)>,
}

/// The coordinate that runs along the plots, and each point's value of it.
struct XAxis {
    index: usize,
    label: String,
    values: Vec<f64>,
}

const CURVES_PER_PLOT: usize = 6;
/// A page stays readable and small for any grid; the CSV files hold the rest.
const MAX_PLOTS: usize = 12;
const MAX_ROWS: usize = 500;

pub(super) fn render_page(
    grid: &Grid,
    receiver: &str,
    scores: &[Scores],
) -> Result<Vec<u8>, Error> {
    let x = XAxis::choose(grid);
    let page = Page {
        generator: GENERATOR,
        receiver,
        frames: grid.frames(),
        points: grid.points().len(),
        names: list_coordinate_names(grid),
        sections: scores.iter().map(|s| Section::new(grid, &x, s)).collect::<Result<_, _>>()?,
        scenario: toml::to_string(grid.scenario()).expect("a scenario is a TOML table"),
    };
    Ok(page.render().expect("rendering to memory").into_bytes())
}

impl Section {
    fn new(grid: &Grid, x: &XAxis, scores: &Scores) -> Result<Self, Error> {
        let mut total = ConfusionCounts::default();
        scores.points.iter().for_each(|counts| total.add(counts));
        let mut actual: Vec<Class> = total.confusion.keys().map(|classes| classes.0).collect();
        actual.dedup();
        let occurs =
            |&class: &Class| total.confusion.keys().any(|&(a, b)| a == class || b == class);
        let predicted: Vec<Class> = (0..=Class::MAX).filter(occurs).collect();
        let name = |&class: &Class| format_class(scores.target, class);
        let percentages = |&class: &Class| {
            let frames = total.accuracy_among(|actual| actual == class).trials as f64;
            let count = |&answer| total.confusion.get(&(class, answer)).copied().unwrap_or(0);
            predicted.iter().map(|answer| 100.0 * count(answer) as f64 / frames).collect()
        };
        let rows = grid.points().iter().zip(&scores.points).take(MAX_ROWS);
        Ok(Self {
            title: match scores.target {
                Target::Modulation => "Modulation",
                Target::TxAntennas => "Transmit antennas",
            },
            figures: draw_figures(grid, x, scores, &actual)?,
            predicted: predicted.iter().map(name).collect(),
            confusion: actual.iter().map(|class| (name(class), percentages(class))).collect(),
            rows: rows
                .map(|(point, counts)| {
                    (format_coordinates(point), counts.accuracy().estimate().percent())
                })
                .collect(),
        })
    }
}

fn draw_figures(
    grid: &Grid,
    x: &XAxis,
    scores: &Scores,
    actual: &[Class],
) -> Result<Vec<(String, String)>, Error> {
    let draw = |series: &[Series], caption: &str| {
        let axes = Plot::new(&x.label, "Correct (%)").y_range(0.0, 100.0);
        Ok((axes.with_all(series.to_vec()).to_svg()?, caption.to_owned()))
    };
    let curves = build_curves(grid, x, scores);
    let plots =
        curves.chunks(CURVES_PER_PLOT).take(MAX_PLOTS).map(|subset| draw(subset, "Accuracy."));
    let by_class: Vec<Series> =
        actual.iter().map(|&class| build_class_curve(x, scores, class)).collect();
    let caption = "Accuracy for each class sent, over all other settings.";
    let repeats = scores.target == Target::TxAntennas && grid.varied() == ["tx_antennas"];
    plots.chain((actual.len() > 1 && !repeats).then(|| draw(&by_class, caption))).collect()
}

/// A curve for each combination of the other coordinates, in the grid's order.
fn build_curves(grid: &Grid, x: &XAxis, scores: &Scores) -> Vec<Series> {
    let names = list_coordinate_names(grid);
    let mut members: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, point) in grid.points().iter().enumerate() {
        let pairs =
            names.iter().zip(format_coordinates(point)).enumerate().filter(|(i, _)| *i != x.index);
        let name: Vec<String> = pairs.map(|(_, (key, value))| format!("{key} = {value}")).collect();
        members.entry(name.join(", ")).or_default().push(index);
    }
    let members = sort_by_number(Vec::from_iter(members), |(_, indices)| indices[0] as f64);
    let accuracy = |i: usize| (x.values[i], scores.points[i].accuracy().estimate().percent());
    let curve = |(name, indices): (String, Vec<usize>)| {
        let indices = sort_by_number(indices, |&index| x.values[index]);
        Series::measured(name, indices.into_iter().map(accuracy))
    };
    members.into_iter().map(curve).collect()
}

fn build_class_curve(x: &XAxis, scores: &Scores, class: Class) -> Series {
    let point_counts: Vec<(f64, &ConfusionCounts)> =
        x.values.iter().copied().zip(&scores.points).collect();
    let point_counts = sort_by_number(point_counts, |point| point.0);
    let points = point_counts.chunk_by(|a, b| a.0 == b.0).filter_map(|group| {
        let mut total = ConfusionCounts::default();
        group.iter().for_each(|(_, counts)| total.add(counts));
        let accuracy = total.accuracy_among(|actual| actual == class);
        (accuracy.trials > 0).then(|| (group[0].0, accuracy.estimate().percent()))
    });
    Series::measured(format_class(scores.target, class), points)
}

impl XAxis {
    /// The SNR, unless there is only one and some other number varies.
    fn choose(grid: &Grid) -> Self {
        let numeric = |(index, label): (usize, &String)| {
            let values = grid.points().iter().map(|point| point.settings[index].parse().ok());
            Some(Self { index, label: label.clone(), values: values.collect::<Option<_>>()? })
        };
        let others = if grid.scenario().snr_db.len() == 1 { grid.varied() } else { &[] };
        others.iter().enumerate().rev().find_map(numeric).unwrap_or_else(|| Self {
            index: grid.varied().len(),
            label: "SNR (dB)".to_owned(),
            values: grid.points().iter().map(|point| point.snr_db).collect(),
        })
    }
}
