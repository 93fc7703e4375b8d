//! Layout and drawing, through plotters.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Axis, Bars, Plot, Series};

type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Scale, Scale>>;

const WIDTH: u32 = 640;
const CHART_HEIGHT: u32 = 370;
const LEGEND_ROW_HEIGHT: u32 = 21;
const BAR_ROW_HEIGHT: u32 = 38;
const TEXT_COLOUR: RGBColor = RGBColor(45, 52, 64);
const GRID_COLOUR: RGBColor = RGBColor(226, 230, 236);
/// Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
const PALETTE: [RGBColor; 9] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(60, 60, 60),
    RGBColor(117, 80, 200),
    RGBColor(140, 110, 60),
];

pub(super) fn draw_plot(plot: &Plot) -> DrawResult<String> {
    let points = || plot.series.iter().flat_map(|series| &series.points);
    let x = Scale::fit(plot.x, points().map(|(x, _)| *x), 0.02);
    let y = Scale::fit(plot.y, points().map(|(_, y)| y.value), 0.06);
    let named: Vec<_> =
        assign_colours(plot).filter(|(series, _)| !series.name.is_empty()).collect();
    let longest = named.iter().map(|(series, _)| series.name.chars().count()).max().unwrap_or(0);
    let columns = ((WIDTH as usize - 70) / (46 + 7 * longest)).clamp(1, 4);
    let legend_height = LEGEND_ROW_HEIGHT * named.len().div_ceil(columns) as u32;
    render_svg(CHART_HEIGHT + legend_height + 4, |root| {
        let (top, bottom) = root.split_vertically(CHART_HEIGHT);
        let mut chart = draw_axes(&top, (&x, &plot.x_label), (&y, &plot.y_label))?;
        for (series, colour) in assign_colours(plot) {
            draw_curve(&mut chart, (&x, &y), series, colour)?;
        }
        draw_legend(&bottom, &named, columns)
    })
}

pub(super) fn draw_bars(bars: &Bars) -> DrawResult<String> {
    let lengths = bars.bars.iter().flat_map(|(_, bar)| [bar.value, bar.high]);
    let longest = lengths.filter(|length| length.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let names = bars.bars.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let left = (16 + 7 * names).min(320) as i32;
    let right =
        |length: f64| left + (length / longest * f64::from(WIDTH as i32 - 70 - left)) as i32;
    let height = BAR_ROW_HEIGHT * bars.bars.len() as u32;
    render_svg(height + 34, |root| {
        for (row, (name, bar)) in bars.bars.iter().enumerate() {
            let y = (row as i32 * 2 + 1) * BAR_ROW_HEIGHT as i32 / 2;
            let [end, low, high] =
                [bar.value, bar.low, bar.high].map(|x| right(x.clamp(0.0, longest)));
            root.draw(&Rectangle::new([(left, y - 11), (end, y + 11)], PALETTE[5].filled()))?;
            root.draw(&PathElement::new([(low, y), (high, y)], TEXT_COLOUR.stroke_width(2)))?;
            root.draw_text(name, &build_text_style(HPos::Right), (left - 8, y))?;
            root.draw_text(
                &format_number(bar.value, 3),
                &build_text_style(HPos::Left),
                (high + 8, y),
            )?;
        }
        root.draw_text(&bars.label, &build_text_style(HPos::Left), (left, height as i32 + 14))
    })
}

fn render_svg(height: u32, draw: impl FnOnce(&Area<'_>) -> DrawResult) -> DrawResult<String> {
    let mut svg = String::new();
    let root = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    draw(&root)?;
    root.present()?;
    drop(root);
    Ok(svg)
}

fn assign_colours(plot: &Plot) -> impl Iterator<Item = (&Series, RGBColor)> {
    let colour = |index, series: &Series| PALETTE[series.colour.unwrap_or(index) % PALETTE.len()];
    plot.series.iter().enumerate().map(move |(index, series)| (series, colour(index, series)))
}

fn draw_axes<'a, 'b>(
    area: &'a Area<'b>,
    (x, x_label): (&Scale, &str),
    (y, y_label): (&Scale, &str),
) -> DrawResult<Chart<'a, 'b>> {
    let mut chart = ChartBuilder::on(area)
        .margin(10)
        .margin_right(18)
        .x_label_area_size(44)
        .y_label_area_size(60)
        .build_cartesian_2d(x.clone(), y.clone())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID_COLOUR)
        .axis_style(TEXT_COLOUR.mix(0.5))
        .label_style(build_font())
        .x_desc(x_label)
        .y_desc(y_label)
        .x_label_formatter(&|&position| x.label(position))
        .y_label_formatter(&|&position| y.label(position))
        .draw()?;
    Ok(chart)
}

fn draw_curve(
    chart: &mut Chart,
    (x, y): (&Scale, &Scale),
    series: &Series,
    colour: RGBColor,
) -> DrawResult {
    let drawable = series
        .points
        .iter()
        .filter(|(position, value)| x.can_represent(*position) && y.can_represent(value.value));
    let trace = |select: fn(&crate::Estimate) -> f64| {
        drawable
            .clone()
            .map(move |(position, value)| (x.to_position(*position), y.to_position(select(value))))
    };
    let line = trace(|value| value.value);
    if series.marked {
        let band: Vec<_> =
            trace(|value| value.low).chain(trace(|value| value.high).rev()).collect();
        chart.draw_series([Polygon::new(band, colour.mix(0.14))])?;
        chart
            .draw_series(line.clone().map(|position| Circle::new(position, 3, colour.filled())))?;
    }
    match series.dashed {
        true => chart.draw_series(DashedLineSeries::new(line, 6, 5, colour.stroke_width(2)))?,
        false => chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?,
    };
    Ok(())
}

fn draw_legend(area: &Area<'_>, entries: &[(&Series, RGBColor)], columns: usize) -> DrawResult {
    for (index, (series, colour)) in entries.iter().enumerate() {
        let x = 70 + (index % columns * (WIDTH as usize - 70) / columns) as i32;
        let y = 12 + (index / columns) as i32 * LEGEND_ROW_HEIGHT as i32;
        let strokes = if series.dashed { [(0, 9), (17, 26)] } else { [(0, 13), (13, 26)] };
        for (from, to) in strokes {
            area.draw(&PathElement::new([(x + from, y), (x + to, y)], colour.stroke_width(2)))?;
        }
        if series.marked {
            area.draw(&Circle::new((x + 13, y), 3, colour.filled()))?;
        }
        area.draw_text(&series.name, &build_text_style(HPos::Left), (x + 33, y))?;
    }
    Ok(())
}

fn build_font() -> TextStyle<'static> {
    ("sans-serif", 17).into_font().color(&TEXT_COLOUR)
}

fn build_text_style(anchor: HPos) -> TextStyle<'static> {
    build_font().pos(Pos::new(anchor, VPos::Center))
}

/// `value` to `digits` significant digits, with no trailing zeros.
fn format_number(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let is_fixed_point = rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs());
    if is_fixed_point { format!("{}", rounded + 0.0) } else { format!("{rounded:e}") }
        .replace('-', "−")
}

/// An axis with its range fixed. A logarithmic one is linear in decades.
#[derive(Clone)]
struct Scale {
    log: bool,
    span: Range<f64>,
}

impl Scale {
    fn fit(axis: Axis, values: impl Iterator<Item = f64>, margin: f64) -> Self {
        let unbounded = Self { log: axis.log, span: -1e100..1e100 };
        let (low, high) = match axis.range {
            Some((low, high)) => (unbounded.to_position(low), unbounded.to_position(high)),
            None => {
                let positions = values
                    .filter(|&value| unbounded.can_represent(value))
                    .map(|value| unbounded.to_position(value));
                let extremes = positions
                    .map(|position| (position, position))
                    .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
                let (low, high) = extremes.unwrap_or((0.0, 1.0));
                (low - margin * (high - low), high + margin * (high - low))
            }
        };
        let half_width = low.abs().max(1.0);
        let span = if high - low > 1e-9 * half_width {
            low..high
        } else {
            low - half_width..low + half_width
        };
        Self { span, ..unbounded }
    }

    fn can_represent(&self, value: f64) -> bool {
        value.is_finite() && (value > 0.0 || !self.log)
    }

    fn to_position(&self, value: f64) -> f64 {
        let position = if self.log { value.log10() } else { value };
        position.max(self.span.start).min(self.span.end)
    }

    fn label(&self, position: f64) -> String {
        if self.log {
            format_number(10f64.powf(position), 2)
        } else {
            format_number((position * 1e12).round() / 1e12, 8)
        }
    }

    fn linear(&self) -> RangedCoordf64 {
        self.span.clone().into()
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, pixels: (i32, i32)) -> i32 {
        self.linear().map(position, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let decades = self.span.end - self.span.start;
        if !self.log || hint.max_num_points() == 0 || !(0.7..12.0).contains(&decades) {
            return self.linear().key_points(hint);
        }
        let steps: &[f64] = if decades < 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let decade_range = self.span.start.floor() as i32..=self.span.end.ceil() as i32;
        let ticks = decade_range
            .flat_map(|decade| steps.iter().map(move |s| f64::from(decade) + s.log10()));
        ticks
            .filter(|position| (self.span.start - 1e-9..self.span.end + 1e-9).contains(position))
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}
