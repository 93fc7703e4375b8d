//! Hyperparameters by name, and batched prediction.

mod blobs;

use blobs::generate_blobs;
use modclass_ml::{
    Backends, Classifier, Error, Learner, Model, Parameters, Shape, cross_validate, parse_parameter,
};

fn parse_all(texts: &[&str]) -> Parameters {
    texts.iter().map(|text| parse_parameter(text).unwrap()).collect()
}

/// The saved model, and its accuracy on its training rows, whose labels carry no information.
fn fit_noise(backend: &str, parameters: &[&str]) -> (String, f64) {
    let data = generate_blobs(200, 4, 2, 0.0, 1);
    let backend = Backends::default().configure(backend, &parse_all(parameters)).unwrap();
    let model = Learner::new(&*backend).fit(&data).unwrap();
    (model.save(&()).unwrap(), model.evaluate(&data).unwrap().confusion.accuracy())
}

#[test]
fn every_parameter_of_every_backend_changes_the_model() {
    let (data, test) = (generate_blobs(300, 4, 3, 1.5, 2), generate_blobs(100, 4, 3, 1.5, 3));
    let backends = Backends::default();
    for backend in backends.iter() {
        let predict = |changes: &Parameters| {
            let backend = backends.configure(backend.name(), changes).unwrap();
            Learner::new(&*backend).fit(&data).unwrap().predict(test.values()).unwrap()
        };
        let default = predict(&Parameters::new());
        assert!(!backend.parameters().is_empty(), "{}", backend.name());
        for key in backend.parameters().keys() {
            let value = match key.as_str() {
                "criterion" => "entropy",
                "kernel" => "linear",
                "min_leaf_rows" => "30",
                "c" | "confidence" | "gamma" | "learning_rate" | "variance_smoothing" => ".01",
                _ => "3",
            };
            let changed = predict(&parse_all(&[&format!("{key}={value}")]));
            assert!(changed != default, "{} ignores {key}", backend.name());
        }
    }
}

#[test]
#[cfg(all(feature = "linfa", feature = "smartcore"))]
fn capacity_follows_the_parameters() {
    assert_eq!(fit_noise("smartcore:knn", &["k=1"]).1, 1.0);
    assert_eq!(fit_noise("smartcore:svm", &["c=1e3", "gamma=10"]).1, 1.0);
    for backend in ["linfa", "smartcore", "smartcore:forest"] {
        let (json, _) = fit_noise(backend, &["trees=3", "max-depth=2"]);
        let file: serde_json::Value = serde_json::from_str(&json).unwrap();
        let trees = file["model"]["classifier"]["trees"].as_array().unwrap();
        assert_eq!(trees.len(), 3);
        assert!(trees.iter().all(|tree| tree["splits"].as_array().unwrap().len() <= 3));
    }
}

#[test]
#[cfg(feature = "smartcore")]
fn parametric_backends_recover_the_gaussian_posterior() {
    let (training, test) = (generate_blobs(1500, 2, 2, 1.0, 3), generate_blobs(500, 2, 2, 1.0, 4));
    let backends = Backends::default();
    let names = ["smartcore:logistic", "smartcore:naive-bayes", "smartcore:svm"];
    for (name, changes) in names.into_iter().zip([&[][..], &[], &["kernel=linear"]]) {
        let backend = backends.configure(name, &parse_all(changes)).unwrap();
        let probabilities = Learner::new(&*backend).fit(&training).unwrap().predict(test.values());
        let posterior = |row: &[f32]| 1.0 / (1.0 + (row[1] - row[0]).exp());
        let errors = (test.rows().zip(probabilities.unwrap().chunks(2)))
            .map(|(row, p)| (p[0] - posterior(row)).abs())
            .sum::<f32>();
        // Five parameters from 1,500 rows give a standard error of about √(5 / 1500) / 4.
        assert!(errors / 500.0 < 3.0 * (5.0f32 / 1500.0).sqrt() / 4.0, "{name}: {errors}");
    }
}

#[test]
fn invalid_parameters_are_named() {
    let explain = |backend, text| {
        Backends::default().configure(backend, &parse_all(&[text])).err().unwrap().to_string()
    };
    assert_eq!(
        explain("boosted", "trees=5"),
        "boosted has no parameter \"trees\"; it has rounds, depth, learning_rate"
    );
    assert_eq!(
        explain("committee", "trees=0"),
        "the parameter `trees` must be from 1 to 100000, got 0"
    );
    assert!(explain("mlp", "epochs=many").starts_with("the parameter `epochs` has an unusable"));
    assert!(parse_parameter("trees").is_err());
    assert!(fit_noise("mlp", &["hidden=3,2"]).0.contains("[4,3,2,2]"));
}

struct Failing;
struct Incomplete;

impl Classifier for Failing {
    fn predict_batch(&self, rows: &[f32], shape: Shape, _: &mut [f32]) -> Result<(), Error> {
        Err(Error::backend(format!("no device for {} rows", rows.len() / shape.features)))
    }

    fn save(&self) -> Result<String, Error> {
        Ok("null".into())
    }
}

impl Classifier for Incomplete {
    fn save(&self) -> Result<String, Error> {
        Ok("null".into())
    }
}

#[test]
fn a_failed_batch_is_an_error() {
    let predict = |classifier| {
        let model = Model::from_classifier("own", vec!["x".into()], vec!["a".into()], classifier);
        model.unwrap().predict(&[0.0; 3]).unwrap_err().to_string()
    };
    assert_eq!(predict(Box::new(Failing)), "the backend failed: no device for 3 rows");
    assert_eq!(predict(Box::new(Incomplete)), "the backend failed: NaN is not a probability");
}

#[test]
fn subsets_of_an_evaluation_hold_their_own_rows() {
    let data = generate_blobs(300, 3, 3, 2.0, 5);
    let backends = Backends::default();
    let whole = cross_validate(&Learner::new(backends.get("c45").unwrap()), &data, 3).unwrap();
    for (class, subset) in whole.split(3, |row| data.labels()[row]).iter().enumerate() {
        assert_eq!(subset.confusion.counts()[class], whole.confusion.counts()[class]);
        assert_eq!(subset.voted.total(), 100);
    }
}
