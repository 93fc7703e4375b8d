//! Identifies the signals of a recording of any length: `cargo run --example recording [FILE]`.

use iq_io::Recording;
use mimo_identify::{Frame, Identifier, Options, ReadError, Source};

/// The first frame of a file, read a window at a time.
struct FileSource(Recording);

impl Source for FileSource {
    fn antennas(&self) -> usize {
        self.0.antennas()
    }

    fn samples(&self) -> u64 {
        self.0.samples()
    }

    fn read(&self, start: u64, out: &mut Frame) -> Result<(), ReadError> {
        Ok(self.0.read_into(0, start..start + out.samples() as u64, out)?)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../data/sample.sigmf-meta");
    let recording = Recording::open(std::env::args_os().nth(1).unwrap_or(sample.into()))?;
    let options = Options { sample_rate: recording.sample_rate(), ..Options::default() };
    let capture = Identifier::new(options)?.identify_capture(&FileSource(recording), &|_| ())?;
    for answer in capture.answers {
        let description = answer.modulation.or(answer.reason).unwrap_or_default();
        println!("{} from sample {}: {description}", answer.verdict, answer.start);
        if let Some((streams, rate)) = answer.tx_antennas.zip(answer.symbol_rate) {
            println!("  {streams} stream(s), symbol rate {rate:.5}");
        }
    }
    Ok(())
}
