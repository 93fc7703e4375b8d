//! Features of your own: a model is trained on them, swept, and used in `Identifier`.

use std::sync::Arc;

use mimo_experiments::mimo_core::{C32, FrameView};
use mimo_experiments::mimo_identify::{
    ExtensionError, Extractor, FeatureExtractor, FeatureSet, Identifier, Model, Options, Target,
};
use mimo_experiments::modclass_ml::{Backends, Learner};
use mimo_experiments::{Extensions, Frames, Grid, Job, ModelFile, Overwrite, Run, Sweep, Task};

/// |E (x / |x|)ᴹ| for M = 2, 4 and 8, with a row for each antenna.
struct PhaseHarmonics;

impl FeatureExtractor for PhaseHarmonics {
    fn names(&self) -> Vec<String> {
        [2, 4, 8].map(|order| format!("harmonic_{order}")).into()
    }

    fn extract(&self, symbols: FrameView<'_>) -> Result<Vec<f32>, ExtensionError> {
        let measure_harmonics = |row: &[C32]| {
            let sum = |order: f32| row.iter().map(|x| C32::cis(order * x.arg())).sum::<C32>();
            [2.0, 4.0, 8.0].map(|order| sum(order).norm() / row.len() as f32)
        };
        Ok(symbols.rows().flat_map(measure_harmonics).collect())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scenario = "frames = 40\nsnr_db = [10, 20]\nmodulations = ['BPSK', 'QPSK', '8PSK']\n\
        link = { kind = 'direct', tx_antennas = 1 }"
        .parse()?;
    let (grid, features) = (Grid::new(&scenario)?, Arc::new(PhaseHarmonics));
    let frames = Frames::Simulated(&grid);
    let feature_config = frames.feature_config(FeatureSet::Custom, Target::Modulation)?;
    let extractor = Extractor::custom(&feature_config, features.clone())?;
    let table = frames.extract_table(&extractor, &|| ())?;
    let backends = Backends::default();
    let learner = Learner::new(backends.get("committee")?);
    let model = Model::train_with_extractor(&learner, &table.data, extractor)?;

    let directory = tempfile::tempdir()?;
    let sweep = Sweep { model: Some(ModelFile::from_model(&model)?), ..Sweep::default() };
    let job = Job { scenario, task: Task::Sweep(sweep) };
    let extensions = Extensions { features: Some(features), ..Extensions::default() };
    Run::start_with_extensions(directory.path(), &job, None, Overwrite::default(), &extensions)?
        .complete(|_| ())?;
    print!("{}", std::fs::read_to_string(directory.path().join("accuracy.csv"))?);

    let identifier =
        Identifier::new(Options { model: Some(Arc::new(model)), ..Options::symbols() })?;
    let mut correct_count = 0;
    grid.clone().with_held_out_seed().run(
        |sample| identifier.identify(sample.frame),
        |label, answers| {
            correct_count +=
                u32::from(answers[0].modulation.as_deref() == Some(label.modulation.name()));
        },
    )?;
    println!("{correct_count} of {} fresh frames are identified", grid.frames());
    Ok(())
}
