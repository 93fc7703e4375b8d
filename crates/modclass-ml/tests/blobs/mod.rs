use modclass_ml::Dataset;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

/// Unit Gaussians; class c is shifted by `shift` along feature c.
pub fn generate_blobs(
    rows: usize,
    features: usize,
    classes: usize,
    shift: f32,
    seed: u64,
) -> Dataset {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let labels: Vec<usize> = (0..rows).map(|row| row % classes).collect();
    let mut values: Vec<f32> = (0..rows * features).map(|_| rng.sample(StandardNormal)).collect();
    values.chunks_mut(features).zip(&labels).for_each(|(row, &label)| row[label] += shift);
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    Dataset::new(names(features), names(classes), values, labels).unwrap()
}
