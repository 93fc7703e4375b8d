//! The results, as Markdown.

use super::Timing;
use super::row::{Agreement, Baseline, Row};
use super::scaling::Speedup;

/// The product against one peer, or alone where no peer ran.
pub struct Line {
    pub row: &'static Row,
    pub own_timing: Timing,
    pub baseline_timing: Option<(&'static Baseline, Timing)>,
}

pub fn print_results(lines: &[Line], speedups: &[Speedup], notes: &[String]) {
    if !lines.is_empty() {
        println!("\n| Work | mimoscope | Peer | Its time | Ratio | Checks |");
        println!("|---|--:|---|--:|--:|---|");
    }
    for (index, line) in lines.iter().enumerate() {
        let first = index == 0 || lines[index - 1].row.name != line.row.name;
        let (work, own_timing) = (line.row.work, format_duration(line.own_timing.seconds));
        let start = if first { format!("{work} | {own_timing}") } else { "|".to_owned() };
        println!("| {start} | {} |", line.format_comparison());
    }
    if !speedups.is_empty() {
        println!("\n| Command | One thread | Two threads | Ratio |");
        println!("|---|--:|--:|--:|");
    }
    for &Speedup { work, seconds: [one, two] } in speedups {
        let ratio = format_ratio(one / two);
        println!("| {work} | {} | {} | {ratio} |", format_duration(one), format_duration(two));
    }
    println!();
    notes.iter().for_each(|note| println!("{note}"));
}

impl Line {
    pub fn checks_agree(&self) -> bool {
        self.baseline_timing.is_none_or(|(_, baseline_timing)| {
            self.row.agreement.accepts(self.own_timing.check, baseline_timing.check)
        })
    }

    fn format_comparison(&self) -> String {
        let mut checks = format_significant(self.own_timing.check);
        let Some((baseline, peer_timing)) = self.baseline_timing else {
            return format!("none | | | {checks}");
        };
        let sign = match self.row.agreement {
            _ if !self.checks_agree() => "**≠**",
            Agreement::Within(_) => "≈",
            Agreement::NoLowerBy(_) | Agreement::Unrelated => "against",
        };
        checks += &format!(" {sign} {}", format_significant(peer_timing.check));
        let ratio = format_ratio(peer_timing.seconds / self.own_timing.seconds);
        format!(
            "{} | {} | {ratio} | {checks}",
            baseline.name(),
            format_duration(peer_timing.seconds)
        )
    }
}

fn format_ratio(ratio: f64) -> String {
    if ratio < 1.0 {
        return format!("{}× its cost", format_significant(ratio.recip()));
    }
    format!("{}×", format_significant(ratio))
}

fn format_duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= *size).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", format_significant(seconds / size))
}

/// Three significant digits, or all of a larger whole number's.
fn format_significant(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize)
}
