//! Every backend, against theory and on edge cases.

mod blobs;

use blobs::generate_blobs;
use modclass_ml::backends::{AdaBoost, Boosted, C45, Committee};
use modclass_ml::{Backend, Backends, Dataset, Learner, Model, cross_validate};
use proptest::prelude::*;
use rand::SeedableRng;
use rand::seq::SliceRandom;

fn measure_accuracy(backend: &dyn Backend, training: &Dataset, test: &Dataset) -> f64 {
    Learner::new(backend).fit(training).unwrap().evaluate(test).unwrap().confusion.accuracy()
}

fn build_dataset(width: usize, values: Vec<f32>, labels: Vec<usize>) -> Dataset {
    let classes = labels.iter().max().unwrap() + 1;
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    Dataset::new(names(width), names(classes), values, labels).unwrap()
}

fn count_splits(model: &Model) -> usize {
    let file: serde_json::Value = serde_json::from_str(&model.save(&()).unwrap()).unwrap();
    file["model"]["classifier"]["trees"][0]["splits"].as_array().unwrap().len()
}

#[test]
fn every_backend_approaches_the_bayes_accuracy() {
    // The means are 3 apart, so the limit is Φ(1.5).
    let (shift, limit) = (3.0 / 2f32.sqrt(), 0.9332);
    let (training, test) =
        (generate_blobs(2000, 4, 2, shift, 1), generate_blobs(10_000, 4, 2, shift, 2));
    for backend in Backends::default().iter() {
        let accuracy = measure_accuracy(backend, &training, &test);
        assert!((limit - 0.03..limit + 0.01).contains(&accuracy), "{}: {accuracy}", backend.name());
    }
}

#[test]
fn shuffled_labels_score_chance() {
    let data = generate_blobs(800, 4, 4, 3.0, 3);
    let mut labels = data.labels().to_vec();
    labels.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let data = build_dataset(4, data.values().to_vec(), labels);
    let four_sigma = 4.0 * (0.25 * 0.75 / 800f64).sqrt();
    for backend in Backends::default().iter() {
        let score = cross_validate(&Learner::new(backend), &data, 3).unwrap().confusion.accuracy();
        assert!((score - 0.25).abs() < four_sigma, "{}: {score}", backend.name());
    }
}

#[test]
fn random_tree_fits_its_training_rows_and_c45_prunes_the_noise() {
    let data = generate_blobs(3000, 3, 2, 2.0, 4);
    assert_eq!(measure_accuracy(&Committee::RANDOM_TREE, &data, &data), 1.0);
    let full = Learner::new(&Committee::RANDOM_TREE).fit(&data).unwrap();
    assert!(
        count_splits(&Learner::new(&C45::default()).fit(&data).unwrap()) * 5 < count_splits(&full)
    );
}

#[test]
#[cfg(all(feature = "linfa", feature = "smartcore"))]
fn library_trees_are_grown_to_full_depth() {
    // A row is in 63% of the bootstrap samples, and a full tree fits its sample exactly.
    let data = generate_blobs(3000, 3, 2, 0.0, 13);
    for name in ["linfa", "smartcore"] {
        assert!(
            measure_accuracy(Backends::default().get(name).unwrap(), &data, &data) > 0.93,
            "{name}"
        );
    }
}

#[test]
fn adaboost_reduces_the_training_error() {
    let data = generate_blobs(2000, 5, 5, 2.0, 5);
    assert!(measure_accuracy(&C45::default(), &data, &data) < 0.95);
    assert!(measure_accuracy(&AdaBoost::default(), &data, &data) > 0.995);
}

#[test]
fn boosted_probabilities_are_the_posterior() {
    let (training, test) = (generate_blobs(6000, 2, 2, 1.0, 6), generate_blobs(2000, 2, 2, 1.0, 7));
    let model = Learner::new(&Boosted::default()).fit(&training).unwrap();
    let probabilities = model.predict(test.values()).unwrap();
    let posterior = |row: &[f32]| 1.0 / (1.0 + (row[1] - row[0]).exp());
    let errors =
        test.rows().zip(probabilities.chunks(2)).map(|(row, p)| (p[0] - posterior(row)).abs());
    assert!(errors.sum::<f32>() / 2000.0 < 0.04);
}

#[test]
fn more_classes_than_one_vector_holds_are_learnt() {
    let (training, test) =
        (generate_blobs(1100, 11, 11, 6.0, 8), generate_blobs(1100, 11, 11, 6.0, 9));
    for backend in Backends::default().iter() {
        assert!(measure_accuracy(backend, &training, &test) > 0.95, "{}", backend.name());
    }
}

#[test]
fn boosting_with_grouped_classes_approaches_the_nearest_mean() {
    // With equal, white covariances the nearest mean is the Bayes rule: the largest feature.
    let [training, test] = [14, 15].map(|seed| generate_blobs(6000, 20, 20, 3.0, seed));
    let is_largest = |&(row, &label): &(&[f32], &usize)| modclass_ml::most_probable(row) == label;
    let limit = test.rows().zip(test.labels()).filter(is_largest).count() as f64 / 6000.0;
    let accuracy = measure_accuracy(&Boosted::default(), &training, &test);
    assert!(accuracy > limit - 0.04, "{accuracy} against {limit}");
}

#[test]
fn batched_predictions_equal_those_of_single_rows() {
    let data = generate_blobs(300, 3, 3, 2.0, 16);
    for backend in Backends::default().iter() {
        let model = Learner::new(backend).fit(&data).unwrap();
        let singles = data.rows().flat_map(|row| model.predict(row).unwrap());
        let batched = model.predict(data.values()).unwrap();
        assert!(singles.zip(batched).all(|(a, b)| (a - b).abs() < 1e-5), "{}", backend.name());
    }
}

#[test]
#[cfg(feature = "smartcore")]
fn neighbours_are_those_of_an_exhaustive_search() {
    let (training, test) = (generate_blobs(500, 3, 3, 1.0, 17), generate_blobs(40, 3, 3, 1.0, 18));
    for k in [1, 5, 64, 100] {
        let classifier = modclass_ml::backends::NearestNeighbours { k }.fit(&training, 1).unwrap();
        for query in test.rows() {
            let measure =
                |row: &[f32]| row.iter().zip(query).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
            let mut rows: Vec<_> = training.rows().map(measure).zip(training.labels()).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            let expected = [0, 1, 2].map(|class| {
                rows[..k].iter().filter(|row| *row.1 == class).count() as f32 / k as f32
            });
            let mut votes = [0.0; 3];
            classifier.predict_batch(query, training.shape(), &mut votes).unwrap();
            assert_eq!(votes, expected, "k = {k}");
        }
    }
}

#[test]
fn accuracy_is_invariant_to_feature_scale() {
    let (training, test) =
        (generate_blobs(300, 2, 2, 4.0, 10), generate_blobs(1000, 2, 2, 4.0, 11));
    for scale in [1e-30, 1e30] {
        let scaled = |data: &Dataset| {
            build_dataset(
                2,
                data.values().iter().map(|x| x * scale).collect(),
                data.labels().to_vec(),
            )
        };
        for backend in Backends::default().iter() {
            let accuracy = measure_accuracy(backend, &scaled(&training), &scaled(&test));
            assert!(accuracy > 0.96, "{} at {scale}: {accuracy}", backend.name());
        }
    }
}

#[test]
fn models_are_independent_of_the_thread_count() {
    let data = generate_blobs(4000, 3, 3, 2.0, 12);
    for backend in Backends::default().iter().filter(|backend| backend.name() != "linfa") {
        let [one, three] = [1, 3].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Learner::new(backend).fit(&data).unwrap().save(&()).unwrap())
        });
        assert!(one == three, "{}", backend.name());
    }
}

#[test]
fn alternating_classes_do_not_overflow_the_stack() {
    let data =
        build_dataset(1, (0..3000).map(|x| x as f32).collect(), (0..3000).map(|x| x % 2).collect());
    assert!(measure_accuracy(&Committee::RANDOM_TREE, &data, &data) > 0.5);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]
    #[test]
    fn any_small_table_gives_probabilities_that_round_trip(
        rows in prop::collection::vec(
            (generate_edge_values(), generate_edge_values(), 0usize..4),
            2..30,
        ),
        pca in prop::option::of(1usize..=2),
    ) {
        prop_assume!(rows.iter().any(|row| row.2 != rows[0].2));
        let values = rows.iter().flat_map(|row| [row.0, row.1]).collect();
        let data = build_dataset(2, values, rows.iter().map(|row| row.2).collect());
        let backends = Backends::default();
        for backend in backends.iter() {
            let model = Learner { pca, ..Learner::new(backend) }.fit(&data).unwrap();
            let probabilities = model.predict(data.values()).unwrap();
            for row in probabilities.chunks(data.shape().classes) {
                prop_assert!((row.iter().sum::<f32>() - 1.0).abs() < 1e-5, "{}", backend.name());
            }
            let (loaded, ()) = Model::load(model.save(&()).unwrap().as_bytes(), &backends).unwrap();
            prop_assert_eq!(loaded.predict(data.values()).unwrap(), probabilities);
        }
    }
}

fn generate_edge_values() -> impl Strategy<Value = f32> {
    let edge_values = vec![0.0, -0.0, 1.0, 1f32.next_up(), f32::MAX, f32::MIN, 1e-45];
    prop_oneof![-3f32..3.0, prop::sample::select(edge_values)]
}
