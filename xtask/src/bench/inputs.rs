//! The frames and tables that the product and its peers both work on.

use std::fs::{self, File};

use anyhow::Result;
use iq_io::NpyWriter;
use mimo_core::{C32, FrameView};
use mimo_experiments::{Frames, Grid};
use mimo_identify::{FeatureSet, Target};
use modclass_ml::{Dataset, Pca, Standardiser};

use super::Bench;

/// Frames in one contiguous buffer, as a peer holds them.
pub struct FrameBuffer {
    samples: Vec<C32>,
    shape: (usize, usize),
}

const COMPONENTS: usize = 10;

impl FrameBuffer {
    pub fn views(&self) -> Result<Vec<FrameView<'_>>> {
        let frames = self.samples.chunks(self.shape.0 * self.shape.1);
        frames.map(|frame| Ok(FrameView::new(frame, self.shape.0)?)).collect()
    }
}

impl Bench {
    /// A scenario's frames, which the peers find in the file `name`.
    pub fn write_frames(&self, name: &str, grid: &Grid) -> Result<FrameBuffer> {
        let (shape, mut samples) = (grid.points()[0].shape, Vec::new());
        grid.run(
            |sample| anyhow::Ok(sample.frame.to_frame()),
            |_, frame| samples.extend(frame.as_slice()),
        )?;
        let axes = [grid.frames(), shape.0 as u64, shape.1 as u64];
        let mut file = NpyWriter::new(File::create(self.path(name))?, &axes)?;
        file.write(&samples)?;
        file.finish()?;
        Ok(FrameBuffer { samples, shape })
    }

    /// The relay paper's table, 20,000 rows of ten principal components, and as many rows again to
    /// test on. The peers find them as `train` and `test`, in CSV and ARFF.
    pub fn write_tables(&self) -> Result<[Dataset; 2]> {
        let (train, test) = (extract_paper_features(1)?, extract_paper_features(2)?);
        let standardiser = Standardiser::fit(&train);
        let pca = Pca::fit(&train, &standardiser, COMPONENTS)?;
        let reduce = |name: &str, data: &Dataset| {
            let mut values = Vec::new();
            for row in data.rows() {
                let standardised: Vec<f64> = standardiser.apply(row).collect();
                values.extend(pca.apply(&standardised).map(|value| value as f32));
            }
            let names = (1..=COMPONENTS).map(|i| format!("pc{i}")).collect();
            let reduced = Dataset::new(names, data.classes().into(), values, data.labels().into())?;
            self.write_table(name, &reduced).map(|()| reduced)
        };
        Ok([reduce("train", &train)?, reduce("test", &test)?])
    }

    /// The product's own writer would add a `frame` column, which a peer would read as a feature.
    pub fn write_table(&self, name: &str, data: &Dataset) -> Result<()> {
        let line = |(row, &label): (&[f32], &usize)| {
            let cells: String = row.iter().map(|value| format!("{value},")).collect();
            format!("{cells}{}\n", data.classes()[label])
        };
        let rows: String = data.rows().zip(data.labels()).map(line).collect();
        let csv = format!("{},class\n{rows}", data.features().join(","));
        fs::write(self.path(name).with_extension("csv"), csv)?;
        let attributes: String =
            data.features().iter().map(|name| format!("@attribute {name} numeric\n")).collect();
        let classes = data.classes().join(",");
        let arff =
            format!("@relation {name}\n{attributes}@attribute class {{{classes}}}\n@data\n{rows}");
        Ok(fs::write(self.path(name).with_extension("arff"), arff)?)
    }
}

pub fn build_grid(scenario: &str) -> Result<Grid> {
    Ok(Grid::new(&scenario.parse()?)?)
}

fn extract_paper_features(seed: u64) -> Result<Dataset> {
    let grid = build_grid(&format!("seed = {seed}\nsnr_db = -5\nlink.conventions = 'paper'"))?;
    let frames = Frames::Simulated(&grid);
    Ok(frames.table(&frames.feature_config(FeatureSet::Paper, Target::Modulation)?, || ())?.data)
}
