//! Adds a nearest-centroid backend, compares it with the built-in ones, and saves and loads it.

use modclass_ml::{
    Backend, Backends, Classifier, Dataset, Error, Learner, Model, Shape, cross_validate,
    most_probable,
};
use serde::{Deserialize, Serialize};

struct NearestCentroid;

#[derive(Serialize, Deserialize)]
struct Centroids(Vec<Vec<f32>>);

impl Backend for NearestCentroid {
    fn name(&self) -> &str {
        "centroid"
    }

    fn fit(&self, data: &Dataset, _seed: u64) -> Result<Box<dyn Classifier>, Error> {
        let Shape { features, classes } = data.shape();
        let (mut means, mut counts) = (vec![vec![0.0; features]; classes], vec![0.0; classes]);
        for (row, &label) in data.rows().zip(data.labels()) {
            counts[label] += 1.0;
            means[label].iter_mut().zip(row).for_each(|(m, x)| *m += (x - *m) / counts[label]);
        }
        Ok(Box::new(Centroids(means)))
    }

    fn load(&self, json: &str, _shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        Ok(Box::new(serde_json::from_str::<Centroids>(json)?))
    }
}

impl Classifier for Centroids {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        for (closeness, centroid) in probabilities.iter_mut().zip(&self.0) {
            *closeness = -row.iter().zip(centroid).map(|(x, c)| (x - c).powi(2)).sum::<f32>();
        }
        let nearest = most_probable(probabilities);
        probabilities.fill(0.0);
        probabilities[nearest] = 1.0;
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}

fn main() -> Result<(), Error> {
    // Three arcs of a wavy ring.
    let angles = (0..600).map(|i| i as f32 * std::f32::consts::TAU / 600.0);
    let values = angles.flat_map(|t| [t.cos() + 0.3 * (97.0 * t).sin(), t.sin()]).collect();
    let (features, classes) = (["x", "y"].map(String::from), ["a", "b", "c"].map(String::from));
    let labels = (0..600).map(|i| i / 200).collect();
    let data = Dataset::new(features.into(), classes.into(), values, labels)?;

    let backends = Backends::default().with(NearestCentroid);
    for backend in backends.iter() {
        let evaluation = cross_validate(&Learner::new(backend), &data, 5)?;
        println!("{:10} {:.1}%", backend.name(), 100.0 * evaluation.confusion.accuracy());
    }

    let json = Learner::new(backends.get("centroid")?).fit(&data)?.save(&())?;
    let (model, ()) = Model::load(json.as_bytes(), &backends)?;
    println!(
        "(-1, 0) is of class {}",
        model.classes()[most_probable(&model.predict(&[-1.0, 0.0])?)]
    );
    Ok(())
}
