//! An impairment of your own: in a sweep, and on frames for `Identifier`.

use std::sync::Arc;

use mimo_experiments::mimo_core::{C32, Stream};
use mimo_experiments::mimo_identify::{Identifier, Options};
use mimo_experiments::{Extensions, Grid, Impairment, Job, Overwrite, Run, Sweep, Task};

/// Each antenna fails with this probability, and then gives only noise.
struct AntennaFailure(f64);

impl Impairment for AntennaFailure {
    fn name(&self) -> String {
        format!("antenna failure {}", self.0)
    }

    fn apply(&self, antennas: &mut [&mut [C32]], stream: &mut Stream) {
        for samples in antennas {
            if stream.uniform() < self.0 {
                stream.fill_gaussian(0.1, samples);
            }
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let impairment = Arc::new(AntennaFailure(0.25));
    let scenario = "frames = 4\nsnr_db = 10\nlink.kind = 'direct'".parse()?;

    let identifier = Identifier::new(Options::symbols())?;
    Grid::new(&scenario)?.with_impairment(impairment.clone()).run(
        |sample| identifier.identify(sample.frame),
        |label, answers| println!("sent {}, found {:?}", label.modulation, answers[0].modulation),
    )?;

    let directory = tempfile::tempdir()?;
    let job = Job { scenario, task: Task::Sweep(Sweep::default()) };
    let extensions = Extensions { impairments: vec![impairment], ..Extensions::default() };
    Run::start_with_extensions(directory.path(), &job, None, Overwrite::default(), &extensions)?
        .complete(|_| ())?;
    print!("{}", std::fs::read_to_string(directory.path().join("accuracy.csv"))?);
    Ok(())
}
