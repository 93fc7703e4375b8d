//! `--report`: one page that needs no other file and runs no script.

mod axis;
mod card;
mod image;
mod marks;
mod plot;
mod spectrum;

use std::io::{self, Write};

use askama::Template;
use mimo_identify::{Source, SpectrumSummary};

use self::card::Card;
use self::spectrum::SpectrumPanel;
use super::job::{Job, JobResult};
use super::text::{self, AnswerCounts};

/// The page draws this many frames or recordings, and signals of each; the rest are only counted.
const MAX_SECTIONS: usize = 24;
const MAX_CARDS: usize = 16;
/// The signals of a page that are drawn in full. Later ones have no plots and fewer symbols.
const MAX_DETAILED_CARDS: u64 = 24;
/// Fewer samples give too coarse a frequency resolution to draw.
const MIN_SPECTRUM_SAMPLES: u64 = 256;

#[derive(Default, Template)]
#[template(path = "identify.html")]
pub struct Report {
    sections: Vec<Section>,
    answer_counts: AnswerCounts,
    drawn_count: u64,
}

/// One recording, frame or pool.
struct Section {
    title: String,
    properties: String,
    spectrum_panel: Option<SpectrumPanel>,
    cards: Vec<Card>,
}

impl Report {
    pub fn add(&mut self, job: &Job, job_result: JobResult) -> anyhow::Result<()> {
        job_result.answers.iter().for_each(|answer| self.answer_counts.add(answer));
        if self.sections.len() < MAX_SECTIONS {
            let answers = &job_result.answers[..job_result.answers.len().min(MAX_CARDS)];
            let has_spectrum = job.samples() >= MIN_SPECTRUM_SAMPLES;
            let overview = job_result
                .overview
                .or_else(|| has_spectrum.then(|| SpectrumSummary::from_source(job).ok())?);
            let cards = ((self.drawn_count..).zip(answers))
                .map(|(index, answer)| Card::new(answer, index < MAX_DETAILED_CARDS))
                .collect::<anyhow::Result<_>>()?;
            self.drawn_count += answers.len() as u64;
            self.sections.push(Section {
                title: job.title(),
                properties: format_properties(job),
                spectrum_panel: overview
                    .map(|overview| SpectrumPanel::new(&overview, job, answers))
                    .transpose()?,
                cards,
            });
        }
        Ok(())
    }

    pub fn write(&self, sink: &mut impl Write) -> io::Result<()> {
        Template::write_into(self, sink)
    }
}

fn format_properties(job: &Job) -> String {
    let (recording, options, window) = (job.recording(), job.options(), job.window());
    let antennas = recording.antennas();
    let properties = [
        job.frame.is_none().then(|| format!("{} frames pooled", recording.frames())),
        Some(format!("{antennas} receive antenna{}", if antennas == 1 { "" } else { "s" })),
        Some(format!("{} samples", window.end - window.start)),
        (window.start > 0).then(|| format!("from sample {}", window.start)),
        options.sample_rate.map(|rate| text::format_si(rate, 4, "S/s")),
        options
            .centre_frequency
            .map(|centre| format!("tuned to {}", text::format_si(centre, 6, "Hz"))),
    ];
    properties.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use mimo_core::C32;
    use mimo_identify::{Answer, Plot, PlotData, StreamAnswer, Waveform};

    use super::*;

    fn render_page(waveform: Waveform, data: PlotData) -> String {
        let (mut answer, mut stream) = (Answer::default(), StreamAnswer::default());
        stream.symbols = vec![C32::ONE; 100_000];
        (answer.waveform, answer.streams) = (Some(waveform), vec![stream; 8]);
        answer.plots = vec![Plot { title: "Level", x_label: "Time", x_range: (0.0, 1.0), data }];
        let cards = vec![Card::new(&answer, true).unwrap()];
        let (title, properties) = Default::default();
        let sections = vec![Section { title, properties, spectrum_panel: None, cards }];
        Report { sections, ..Report::default() }.render().unwrap()
    }

    #[test]
    fn ofdm_has_an_image_and_constellations_of_bounded_size() {
        let rows = vec![vec![0.0, f32::NAN, -20.0], vec![f32::NEG_INFINITY]];
        let page = render_page(Waveform::Ofdm, PlotData::Image { y_label: "Symbol", rows });
        assert_eq!(page.matches("aria-label=\"Constellation\"").count(), 8);
        assert!(page.contains("<img alt=\"Level\"") && page.len() < 100_000);
    }

    #[test]
    fn fsk_has_curves_with_escaped_labels_and_no_constellation() {
        let curves = vec![("<b>".to_owned(), vec![1.0, f32::NAN, 1.0]); 2];
        let page = render_page(Waveform::Fsk, PlotData::Curves(curves));
        assert_eq!(page.matches("&#60;b&#62;").count(), 2);
        assert!(!page.contains("Constellation") && !page.contains("NaN"));
    }
}
