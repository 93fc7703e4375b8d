//! A backend of your own: its model is swept, and used in `Identifier`.

use std::sync::Arc;

use mimo_experiments::mimo_identify::{FeatureSet, Identifier, Model, Options, Target};
use mimo_experiments::modclass_ml::{
    Backend, Backends, Classifier, Dataset, Error, Learner, Shape,
};
use mimo_experiments::{Extensions, Frames, Grid, Job, ModelFile, Overwrite, Run, Sweep, Task};
use serde::{Deserialize, Serialize};

/// Parzen's density estimate, with a Cauchy kernel of the fourth power.
struct Parzen;

#[derive(Serialize, Deserialize)]
struct TrainingRows(Vec<(Vec<f32>, usize)>);

impl Backend for Parzen {
    fn name(&self) -> &str {
        "parzen"
    }

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        let rows = data.rows().map(<[f32]>::to_vec).zip(data.labels().iter().copied());
        Ok(Box::new(TrainingRows(rows.collect())))
    }

    fn load(&self, json: &str, _shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        Ok(Box::new(serde_json::from_str::<TrainingRows>(json)?))
    }
}

impl Classifier for TrainingRows {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        probabilities.fill(f32::MIN_POSITIVE);
        for (other, label) in &self.0 {
            let distance: f32 = row.iter().zip(other).map(|(x, y)| (x - y).powi(2)).sum();
            probabilities[*label] += (1.0 + distance).powi(-4);
        }
        let total: f32 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= total);
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scenario =
        "frames = 20\nsnr_db = [0, 10]\nmodulations = ['BPSK', 'QPSK', '16QAM']".parse()?;
    let grid = Grid::new(&scenario)?;
    let frames = Frames::Simulated(&grid);
    let feature_config = frames.feature_config(FeatureSet::Joint, Target::Modulation)?;
    let table = frames.table(&feature_config, || ())?;
    let model = Model::train(&Learner::new(&Parzen), &table.data, Some(&feature_config))?;

    let directory = tempfile::tempdir()?;
    let sweep = Sweep { model: Some(ModelFile::from_model(&model)?), ..Sweep::default() };
    let job = Job { scenario, task: Task::Sweep(sweep) };
    let extensions =
        Extensions { backends: Backends::default().with(Parzen), ..Extensions::default() };
    Run::start_with_extensions(directory.path(), &job, None, Overwrite::default(), &extensions)?
        .complete(|_| ())?;
    print!("{}", std::fs::read_to_string(directory.path().join("accuracy.csv"))?);

    let identifier =
        Identifier::new(Options { model: Some(Arc::new(model)), ..Options::symbols() })?;
    Grid::new(&"seed = 2\nframes = 1\nsnr_db = 10\nmodulations = 'QPSK'".parse()?)?.run(
        |sample| identifier.identify(sample.frame),
        |label, answers| println!("sent {}, found {:?}", label.modulation, answers[0].modulation),
    )?;
    Ok(())
}
