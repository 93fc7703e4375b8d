//! Prints the shape, tuning and level of a recording: `cargo run --example describe FILE`.

use iq_io::Recording;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let default_path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/sample.sigmf-meta");
    let recording = Recording::open(std::env::args_os().nth(1).unwrap_or(default_path.into()))?;
    let (frames, antennas) = (recording.frames(), recording.antennas());
    println!("{frames} frame(s) of {antennas} antenna(s) × {} samples", recording.samples());
    println!("sample rate: {:?}", recording.sample_rate());
    println!("tunings: {:?}", recording.tunings());
    let level = mimo_core::to_db(recording.read(0, 0..4096)?.view().mean_power());
    println!("the first samples are at {level:.1} dB of full scale");
    recording.warnings().iter().for_each(|warning| println!("warning: {warning}"));
    Ok(())
}
