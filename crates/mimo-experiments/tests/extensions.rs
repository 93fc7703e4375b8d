//! A user's own receiver, impairment, features and backend, in sweeps and in `Identifier`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use mimo_core::{C32, FrameView, Stream};
use mimo_experiments::{
    Dataset, Error, Extensions, Format, Frames, Grid, Impairment, Job, ModelFile, Overwrite, Run,
    Scenario, Sweep, Task,
};
use mimo_identify::{
    ExtensionError, Extractor, FeatureExtractor, FeatureSet, Identifier, Model, Options, Receiver,
    Target,
};
use modclass_ml::{Backend, Backends, Classifier, Learner, Shape, backends};

fn build_scenario(extra: &str) -> Scenario {
    let link = "[link]\nkind = 'direct'\ntx_antennas = 1\nrx_antennas = 4";
    format!("frames = 20\nsnr_db = 30\nmodulations = ['BPSK', 'QPSK']\n{link}\n{extra}")
        .parse()
        .unwrap()
}

/// |E x²| / E |x|² of the first antenna: 1 for BPSK, and 0 for QPSK.
fn measure_circularity(frame: FrameView<'_>) -> f32 {
    let square: C32 = frame.row(0).iter().map(|x| x * x).sum();
    square.norm() / frame.row(0).iter().map(C32::norm_sqr).sum::<f32>()
}

/// Answers the first of its classes for BPSK, and the second for QPSK.
struct Circularity([&'static str; 2]);

impl Receiver for Circularity {
    fn name(&self) -> &str {
        "circularity"
    }

    fn classes(&self) -> Vec<String> {
        self.0.map(String::from).into()
    }

    fn classify(&self, frames: &[FrameView<'_>]) -> Result<Vec<f32>, ExtensionError> {
        let values = frames.iter().map(|&frame| measure_circularity(frame));
        Ok(values.flat_map(|value| [value, 1.0 - value]).collect())
    }
}

impl FeatureExtractor for Circularity {
    fn names(&self) -> Vec<String> {
        vec![self.0[0].into()]
    }

    fn extract(&self, symbols: FrameView<'_>) -> Result<Vec<f32>, ExtensionError> {
        Ok(vec![measure_circularity(symbols)])
    }
}

/// Multiplies by jⁿ with probability 1/2, which makes BPSK circular.
struct Rotation;

impl Impairment for Rotation {
    fn name(&self) -> String {
        "rotation".into()
    }

    fn apply(&self, antennas: &mut [&mut [C32]], stream: &mut Stream) {
        if stream.uniform() < 0.5 {
            antennas[0].iter_mut().step_by(2).for_each(|x| *x *= C32::I);
        }
    }
}

/// The committee under a name that the default backends lack.
struct Renamed;

impl Backend for Renamed {
    fn name(&self) -> &str {
        "renamed"
    }

    fn fit(
        &self,
        data: &modclass_ml::Dataset,
        seed: u64,
    ) -> Result<Box<dyn Classifier>, modclass_ml::Error> {
        backends::Committee::default().fit(data, seed)
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, modclass_ml::Error> {
        backends::Committee::default().load(json, shape)
    }
}

fn start(directory: &Path, task: Task, shards: u32, extensions: &Extensions) -> Result<Run, Error> {
    let job = Job { scenario: build_scenario(""), task };
    Run::start_with_extensions(directory, &job, Some(shards), Overwrite::default(), extensions)
}

/// The rows of the confusion table, and the report.
fn run_sweep(sweep: Sweep, shards: u32, extensions: &Extensions) -> (Vec<String>, String) {
    let directory = tempfile::tempdir().unwrap();
    start(directory.path(), Task::Sweep(sweep), shards, extensions)
        .unwrap()
        .complete(|_| ())
        .unwrap();
    let [table, report] = ["confusion.csv", "report.html"]
        .map(|name| fs::read_to_string(directory.path().join(name)).unwrap());
    (table.lines().skip(1).map(String::from).collect(), report)
}

fn use_receiver(classes: [&'static str; 2]) -> Extensions {
    Extensions { receiver: Some(Arc::new(Circularity(classes))), ..Extensions::default() }
}

/// The answer for an oversampled capture of each modulation.
fn identify_captures(model: Model) -> Vec<Option<String>> {
    let identifier =
        Identifier::new(Options { model: Some(model.into()), ..Options::default() }).unwrap();
    let scenario = Scenario { frames: 1, symbols: vec![2000], ..build_scenario("sps = 4") };
    let mut names = Vec::new();
    let collect =
        |_, answers: Vec<mimo_identify::Answer>| names.push(answers[0].modulation.clone());
    Grid::new(&scenario).unwrap().run(|sample| identifier.identify(sample.frame), collect).unwrap();
    names
}

#[test]
fn a_sweep_scores_the_answers_of_a_custom_receiver() {
    let (rows, report) = run_sweep(Sweep::default(), 3, &use_receiver(["BPSK", "16QAM"]));
    assert_eq!(rows, ["30,BPSK,BPSK,20", "30,QPSK,16QAM,20"]);
    assert!(report.contains("circularity"));
}

#[test]
fn identifier_gives_a_custom_receiver_synchronised_symbols() {
    let model = Model::from_receiver(Arc::new(Circularity(["real", "circular"]))).unwrap();
    assert!(model.to_json().is_err());
    assert_eq!(identify_captures(model), [Some("real".into()), Some("circular".into())]);
}

#[test]
fn an_impairment_is_independent_of_the_shards() {
    let extensions =
        Extensions { impairments: vec![Arc::new(Rotation)], ..use_receiver(["BPSK", "QPSK"]) };
    let [(one, _), (three, _)] =
        [1, 3].map(|shards| run_sweep(Sweep::default(), shards, &extensions));
    assert_eq!(one, three);
    assert!(one[0].starts_with("30,BPSK,BPSK") && one[1].starts_with("30,BPSK,QPSK"), "{one:?}");
}

#[test]
fn a_run_is_not_continued_without_its_extensions() {
    let directory = tempfile::tempdir().unwrap();
    let task = Task::Dataset { format: Format::Npy };
    let extensions = Extensions { impairments: vec![Arc::new(Rotation)], ..Extensions::default() };
    let run = start(directory.path(), task.clone(), 2, &extensions).unwrap();
    run.work(0, |_| ()).unwrap();
    assert!(Run::open(directory.path()).err().unwrap().to_string().contains("impairment rotation"));
    let plain = start(directory.path(), task, 2, &Extensions::default());
    assert!(matches!(plain, Err(Error::ConflictingRun { .. })));
    assert_eq!(run.complete(|_| ()).unwrap().extensions, ["impairment rotation"]);
    assert_eq!(Dataset::open(directory.path()).unwrap().labels().len(), 40);
}

#[test]
fn a_model_of_custom_features_and_backend_is_swept_and_restored() {
    let grid = Grid::new(&Scenario { snr_db: vec![30.0, 60.0], ..build_scenario("") }).unwrap();
    let (frames, features) = (Frames::Simulated(&grid), Arc::new(Circularity(["x", ""])));
    let feature_config = frames.feature_config(FeatureSet::Custom, Target::Modulation).unwrap();
    let extractor = Extractor::custom(&feature_config, features.clone()).unwrap();
    let table = frames.extract_table(&extractor, &|| ()).unwrap();
    let model =
        Model::train_with_extractor(&Learner::new(&Renamed), &table.data, extractor).unwrap();

    let backends = Backends::default().with(Renamed);
    let extensions = Extensions { backends, features: Some(features), ..Extensions::default() };
    let sweep = Sweep { model: Some(ModelFile::from_model(&model).unwrap()), ..Sweep::default() };
    assert_eq!(run_sweep(sweep, 2, &extensions).0, ["30,BPSK,BPSK,20", "30,QPSK,QPSK,20"]);

    let json = model.to_json().unwrap();
    let restore =
        |features| Model::from_json_with_features(json.as_bytes(), &extensions.backends, features);
    assert!(restore(None).unwrap_err().to_string().contains("extractor is missing"));
    assert!(restore(Some(Arc::new(Circularity(["y", ""])))).is_err());
    let names = identify_captures(restore(extensions.features.clone()).unwrap());
    assert_eq!(names, [Some("BPSK".into()), Some("QPSK".into())]);
}
