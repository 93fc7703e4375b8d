//! A receiver of your own: in a sweep of two shards, and in `Identifier` on an oversampled capture.

use std::sync::Arc;

use mimo_experiments::mimo_core::{C32, FrameView};
use mimo_experiments::mimo_identify::{ExtensionError, Identifier, Model, Options, Receiver};
use mimo_experiments::{Extensions, Grid, Job, Overwrite, Run, Sweep, Task};

/// Tells BPSK from QPSK by the circularity |E x²| / E |x|² of the first antenna.
struct Circularity;

impl Receiver for Circularity {
    fn name(&self) -> &str {
        "the circularity test"
    }

    fn classes(&self) -> Vec<String> {
        vec!["BPSK".into(), "QPSK".into()]
    }

    fn classify(&self, frames: &[FrameView<'_>]) -> Result<Vec<f32>, ExtensionError> {
        let classify_frame = |frame: &FrameView<'_>| {
            let square: C32 = frame.row(0).iter().map(|x| x * x).sum();
            let energy: f32 = frame.row(0).iter().map(C32::norm_sqr).sum();
            if square.norm() > 0.25 * energy { [1.0, 0.0] } else { [0.0, 1.0] }
        };
        Ok(frames.iter().flat_map(classify_frame).collect())
    }
}

const LINK: &str = "modulations = ['BPSK', 'QPSK']\n[link]\nkind = 'direct'\ntx_antennas = 1";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let receiver = Arc::new(Circularity);

    let directory = tempfile::tempdir()?;
    let scenario = format!("frames = 100\nsnr_db = [-5, 5, 15]\n{LINK}").parse()?;
    let job = Job { scenario, task: Task::Sweep(Sweep::default()) };
    let extensions = Extensions { receiver: Some(receiver.clone()), ..Extensions::default() };
    // Each shard could as well be another process that runs this program.
    let start = || {
        Run::start_with_extensions(
            directory.path(),
            &job,
            Some(2),
            Overwrite::default(),
            &extensions,
        )
    };
    start()?.work(0, |_| ())?;
    start()?.work(1, |_| ())?;
    start()?.merge()?;
    print!("{}", std::fs::read_to_string(directory.path().join("accuracy.csv"))?);

    let model = Some(Arc::new(Model::from_receiver(receiver)?));
    let identifier = Identifier::new(Options { model, ..Options::default() })?;
    Grid::new(&format!("frames = 1\nsnr_db = 20\nsymbols = 2000\n{LINK}\nsps = 4").parse()?)?.run(
        |sample| identifier.identify(sample.frame),
        |label, answers| println!("sent {}, found {:?}", label.modulation, answers[0].modulation),
    )?;
    Ok(())
}
