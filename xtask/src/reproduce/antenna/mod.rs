//! The antenna paper's Figs. 3 to 10, with theory and our default beside its methods.

mod bursts;
mod counts;
mod known_sequences;
mod recovery;
mod roc;
mod setup;
mod thresholds;
mod unknown_sequences;

use anyhow::Result;

use super::Run;
use super::findings::Section;

/// The Bayesian count's name and colour in every plot.
const DEFAULT: &str = "our default";
const DEFAULT_COLOUR: usize = 3;

pub fn build_section(run: &Run) -> Result<Section> {
    let mut section = Section::new("antenna", "The antenna paper");
    section.preface = "“Area” is that under a detector's ROC curve: 50% is a guess, and 100% is \
                       perfect. 4×n means four receive antennas and n transmit antennas.";
    section.add_text(
        "“Detection of Single vs Multiple Antenna Transmission Systems Using Pilot Data” (arXiv \
         1611.00312) tells from Hadamard pilots how many antennas transmit. Its claims are \
         checked as its text words them. Throughout there are four receivers and Rayleigh fading, \
         and the transmit antennas share a power of 1. Our default, the Bayesian count, is given \
         neither the noise level nor the gain.",
    );
    section.add_heading("MIMO against SIMO");
    section.add_text(
        "Asynchronous frames have root-raised-cosine pulses of roll-off 0.3 at four samples per \
         symbol, and a delay of up to half a symbol. Detectors are compared by the area under \
         their ROC curve: 50% is a guess, and 100% is perfect.",
    );
    run.log_step("antenna paper: Figs. 3 to 7");
    known_sequences::add_figure_3(run, &mut section)?;
    known_sequences::add_figure_4(run, &mut section)?;
    unknown_sequences::add_figure_5(run, &mut section)?;
    known_sequences::add_figure_6(run, &mut section)?;
    known_sequences::add_figure_7(run, &mut section)?;
    run.log_step("antenna paper: Figs. 8 to 10");
    recovery::add_figure_8(run, &mut section)?;
    thresholds::add_results(run, &mut section)?;
    counts::add_results(run, &mut section)?;
    run.log_step("antenna paper: bursts");
    bursts::add_results(run, &mut section)?;
    Ok(section)
}

/// A level in dB, formatted for the report.
fn format_db(level: f64) -> String {
    format!("{level} dB").replace('-', "−")
}
