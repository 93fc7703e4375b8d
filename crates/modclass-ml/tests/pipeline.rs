//! Datasets, transforms, folds, metrics and model files.

mod blobs;

use std::assert_matches;

use blobs::generate_blobs;
use modclass_ml::backends::Committee;
use modclass_ml::{
    Backends, Confusion, Dataset, Error, Learner, Model, NoveltyDetector, Pca, Shape, Standardiser,
    assign_folds, cross_validate,
};

fn replace_rows(data: &Dataset, values: Vec<f32>, labels: Vec<usize>) -> Result<Dataset, Error> {
    Dataset::new(data.features().to_vec(), data.classes().to_vec(), values, labels)
}

#[test]
fn invalid_data_is_rejected_before_any_backend() {
    let data = generate_blobs(2, 2, 2, 1.0, 1);
    let nan = replace_rows(&data, vec![0.0, 1.0, 2.0, f32::NAN], vec![0, 1]);
    assert_matches!(nan, Err(Error::NotFinite { row: 1, feature: 1 }));
    assert!(matches!(replace_rows(&data, vec![0.0; 3], vec![0, 1]), Err(Error::Length { .. })));
    assert!(matches!(
        replace_rows(&data, vec![0.0; 4], vec![0, 2]),
        Err(Error::Label { row: 1, .. })
    ));
    assert_matches!(replace_rows(&data, vec![], vec![]), Err(Error::Empty));

    let learner = Learner::new(&Committee::RANDOM_TREE);
    assert_matches!(learner.fit(&data.filter(|row| row == 0).unwrap()), Err(Error::OneClass(_)));
    assert_matches!(Learner { pca: Some(3), ..learner }.fit(&data), Err(Error::Components { .. }));
    assert_matches!(cross_validate(&learner, &data, 3), Err(Error::Folds { .. }));
    let model = learner.fit(&data).unwrap();
    assert_matches!(model.predict(&[0.0, f32::INFINITY]), Err(Error::NotFinite { .. }));
    assert_matches!(model.predict(&[0.0]), Err(Error::Length { .. }));
}

#[test]
fn pca_finds_the_eigenvalues_of_the_correlation() {
    // Two features of correlation 0.8, and a constant, have the eigenvalues 1.8, 0.2 and 0.
    let normals = generate_blobs(20_000, 3, 2, 0.0, 2);
    let mixed = normals.rows().flat_map(|z| [5.0 + 100.0 * z[0], 0.8 * z[0] + 0.6 * z[1], 0.1]);
    let data = replace_rows(&normals, mixed.collect(), normals.labels().to_vec()).unwrap();
    let standardiser = Standardiser::fit(&data);
    let pca = Pca::fit(&data, &standardiser, 3).unwrap();
    for (variance, expected) in pca.variances().iter().zip([1.8, 0.2, 0.0]) {
        assert!((variance - expected).abs() < 0.01, "{variance}");
    }
    let first = |row| pca.apply(&standardiser.apply(row).collect::<Vec<_>>()).next().unwrap();
    let variance = data.rows().map(|row| first(row).powi(2)).sum::<f64>() / 20_000.0;
    assert!((variance - pca.variances()[0]).abs() < 1e-9);
}

#[test]
fn pca_of_a_wide_table_matches_pca_of_its_covariance() {
    // Repeating the rows keeps the covariance, and makes them outnumber the features.
    let wide = generate_blobs(12, 40, 3, 2.0, 9);
    let tall = replace_rows(&wide, wide.values().repeat(4), wide.labels().repeat(4)).unwrap();
    let standardiser = Standardiser::fit(&wide);
    let [dual, primal] = [&wide, &tall].map(|data| Pca::fit(data, &standardiser, 11).unwrap());
    assert_eq!(dual.variances().len(), 11);
    for (actual, expected) in dual.variances().iter().zip(primal.variances()) {
        assert!((actual - expected).abs() < 1e-10, "{actual}, {expected}");
    }
    for row in generate_blobs(5, 40, 3, 2.0, 10).rows() {
        let row: Vec<f64> = standardiser.apply(row).collect();
        for (actual, expected) in dual.apply(&row).zip(primal.apply(&row)) {
            assert!((actual.abs() - expected.abs()).abs() < 1e-9, "{actual}, {expected}");
        }
    }
}

#[test]
fn pca_of_a_wide_table_stops_at_its_rank() {
    // The covariance of these features would take 80 GB.
    const FEATURE_COUNT: usize = 100_000;
    let data = generate_blobs(20, FEATURE_COUNT, 2, 1.0, 11);
    let pca = Pca::fit(&data, &Standardiser::fit(&data), FEATURE_COUNT).unwrap();
    // Centring removes one dimension, and the trace of a correlation matrix is its order.
    assert_eq!(pca.variances().len(), 19);
    assert!((pca.variances().iter().sum::<f64>() - FEATURE_COUNT as f64).abs() < 1e-6);
}

#[test]
fn wide_tables_of_low_rank_give_models_that_load() {
    let (data, backends) = (generate_blobs(4, 30, 2, 1.0, 12), Backends::default());
    let constant = replace_rows(&data, vec![1.0; 120], data.labels().to_vec()).unwrap();
    for data in [data, constant] {
        for backend in backends.iter() {
            let model = Learner { pca: Some(10), ..Learner::new(backend) }.fit(&data).unwrap();
            let (loaded, ()) = Model::load(model.save(&()).unwrap().as_bytes(), &backends).unwrap();
            assert_eq!(
                loaded.predict(data.values()).unwrap(),
                model.predict(data.values()).unwrap()
            );
        }
    }
}

#[test]
fn folds_are_stratified_and_keep_groups_whole() {
    let data =
        generate_blobs(600, 3, 3, 1.0, 3).with_groups((0..600).map(|row| row % 150).collect());
    let data = data.unwrap();
    let folds = assign_folds(&data, 5, 1).unwrap();
    let mut counts = [[0; 3]; 5];
    for (row, &fold) in folds.iter().enumerate() {
        assert_eq!(fold, folds[row % 150]);
        counts[fold][data.labels()[row]] += 1;
    }
    assert_eq!(counts, [[40; 3]; 5]);
}

#[test]
fn grouped_folds_prevent_leakage_between_duplicate_rows() {
    let noise = generate_blobs(400, 2, 2, 0.0, 4);
    let copies = replace_rows(&noise, noise.values().repeat(3), noise.labels().repeat(3)).unwrap();
    let learner = Learner::new(&Committee::RANDOM_TREE);
    assert!(cross_validate(&learner, &copies, 10).unwrap().confusion.accuracy() > 0.95);
    let grouped = copies.with_groups((0..1200).map(|row| row % 400).collect()).unwrap();
    let evaluation = cross_validate(&learner, &grouped, 10).unwrap();
    assert!((evaluation.confusion.accuracy() - 0.5).abs() < 0.1);
    assert_eq!((evaluation.confusion.total(), evaluation.voted.total()), (1200, 400));
}

#[test]
fn metrics_follow_their_definitions() {
    let confusion = Confusion::from([[8, 2, 0], [4, 26, 0], [0, 0, 0]]);
    let [first, _, absent] = confusion.per_class()[..] else { panic!("three classes") };
    assert_eq!((first.recall, first.precision, first.fp_rate), (0.8, 8.0 / 12.0, 4.0 / 30.0));
    assert!((first.f_measure - 2.0 / (1.25 + 1.5)).abs() < 1e-12);
    assert_eq!(absent.f_measure, 0.0);
    assert_eq!(confusion.accuracy(), 0.85);
    assert!((confusion.average().tp_rate - 0.85).abs() < 1e-12);
}

#[test]
fn novelty_detector_accepts_new_rows_and_rejects_outliers() {
    let detector = NoveltyDetector::fit(&generate_blobs(3000, 6, 3, 3.0, 5));
    let count_inliers = |data: Dataset| data.rows().filter(|row| detector.contains(row)).count();
    assert!(count_inliers(generate_blobs(1000, 6, 3, 3.0, 6)) >= 990);
    assert!(count_inliers(generate_blobs(1000, 6, 3, -20.0, 7)) <= 10);
    assert!(!detector.contains(&[f32::NAN; 6]));

    let normals = generate_blobs(1000, 2, 2, 0.0, 8);
    let powers = normals.values().iter().map(|x| (3.0 * x).exp()).collect();
    let detector =
        NoveltyDetector::fit(&replace_rows(&normals, powers, normals.labels().to_vec()).unwrap());
    assert!(detector.contains(&[0.01, 100.0]) && !detector.contains(&[1e-12, 1e-12]));
}

#[test]
fn corrupt_and_newer_files_give_their_errors() {
    let model =
        Learner::new(&Committee::RANDOM_TREE).fit(&generate_blobs(50, 2, 2, 1.0, 8)).unwrap();
    let json = model.save(&"note").unwrap();
    let load = |json: &str| Model::load::<String>(json.as_bytes(), &Backends::default());
    assert_eq!(load(&json).unwrap().1, "note");
    let newer = json.replace("\"format_version\":1", "\"format_version\":2");
    assert_matches!(load(&newer), Err(Error::UnsupportedVersion(2)));
    for corrupt in [&json[..json.len() / 2], &json.replace("1.0", "2.0"), "", "{}"] {
        assert_matches!(load(corrupt), Err(Error::Corrupt(_)));
    }
}

#[test]
fn cyclic_or_out_of_bounds_parameters_are_rejected() {
    let (backends, shape) = (Backends::default(), Shape { features: 1, classes: 2 });
    let load = |split: &str| {
        let tree = format!(r#"{{"root":0,"splits":[{split}],"leaves":[1,0,0,1]}}"#);
        backends.get("c45").unwrap().load(&format!(r#"{{"vote":"mean","trees":[{tree}]}}"#), shape)
    };
    assert!(load("[0,0.5,[-1,-2]]").is_ok());
    for split in ["[0,0.5,[0,-2]]", "[1,0.5,[-1,-2]]", "[0,0.5,[-1,-3]]"] {
        assert_matches!(load(split).err(), Some(Error::Corrupt(_)), "{split}");
    }
    assert!(
        backends.get("mlp").unwrap().load(r#"{"sizes":[1,2],"weights":[1,2,3]}"#, shape).is_err()
    );
}

#[test]
fn models_of_format_version_1_still_predict() {
    // One of each fitted form, from two clusters about (0, 0) and (4, 4).
    let saved: [&[u8]; 3] = [
        include_bytes!("version-1/committee-pca.json"),
        include_bytes!("version-1/mlp.json"),
        include_bytes!("version-1/boosted.json"),
    ];
    for json in saved {
        let (model, ()) = Model::load(json, &Backends::default()).unwrap();
        assert_eq!(model.classes(), ["low", "high"]);
        let probabilities = model.predict(&[0.0, 0.0, 4.0, 4.0]).unwrap();
        assert!(probabilities[0] > 0.8 && probabilities[3] > 0.8, "{}", model.backend());
    }
}
