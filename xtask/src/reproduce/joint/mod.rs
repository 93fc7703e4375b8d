//! Identification from all antennas together, beside the relay paper's method.

mod channels;
mod direct;
mod relay;

use anyhow::Result;

use super::Run;
use super::findings::Section;

pub fn build_section(run: &Run) -> Result<Section> {
    let mut section = Section::new("joint", "Joint identification");
    section.preface = "These compare mimoscope, which uses all antennas together, with the relay \
                       paper's method on the same frames.";
    section.add_text(
        "mimoscope uses all antennas at once: it counts the streams, separates them and fits each \
         candidate constellation, with no training and no knowledge of the channel. Throughout, \
         there are five candidates and 512 symbols, and the most probable candidate counts as the \
         answer.",
    );
    relay::add_results(run, &mut section)?;
    direct::add_results(run, &mut section)?;
    channels::add_results(run, &mut section)?;
    Ok(section)
}

/// Test frames of each modulation at each point.
fn get_frame_count(run: &Run) -> u64 {
    run.select_size(40, 400, 2000)
}
