use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::kernels::{add, dispatch_simd, softmax, softmax_rows, tanh};
use crate::parameters::check_range;
use crate::{Backend, Classifier, Dataset, Error, Shape, create_rng, parallel};

/// `mlp`: a perceptron with tanh hidden layers and a softmax output, trained on the cross-entropy
/// of the whole training set by resilient backpropagation (RPROP).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mlp {
    /// The hidden layers' sizes, each at least one: 10 and 15 by default.
    pub hidden: Vec<usize>,
    /// Passes over the data: 300 by default.
    pub epochs: usize,
}

impl Default for Mlp {
    fn default() -> Self {
        Self { hidden: vec![10, 15], epochs: 300 }
    }
}

/// These bound the weights to about 300 MB.
const MAX_HIDDEN_LAYERS: usize = 16;
const MAX_LAYER_SIZE: usize = 2048;

impl Mlp {
    fn validate(&self) -> Result<(), Error> {
        check_range("hidden", self.hidden.len(), 0..=MAX_HIDDEN_LAYERS)?;
        self.hidden.iter().try_for_each(|&size| check_range("hidden", size, 1..=MAX_LAYER_SIZE))
    }
}

impl Backend for Mlp {
    fn name(&self) -> &str {
        "mlp"
    }

    hyperparameters!();
    fn fit(&self, data: &Dataset, seed: u64) -> Result<Box<dyn Classifier>, Error> {
        self.validate()?;
        let shape = data.shape();
        let hidden = self.hidden.iter().copied();
        let sizes = [shape.features].into_iter().chain(hidden).chain([shape.classes]).collect();
        let mut network = Network::new_random(sizes, seed);
        let blocks: Vec<Block<'_>> = (data.values().chunks(BLOCK_ROWS * shape.features))
            .zip(data.labels().chunks(BLOCK_ROWS))
            .map(|(rows, labels)| Block::new(rows, labels))
            .collect();
        let mut steps = vec![Rprop::INITIAL; network.weights.len()];
        for _ in 0..self.epochs {
            let gradient = network.compute_gradient(&blocks);
            for ((weight, step), gradient) in
                network.weights.iter_mut().zip(&mut steps).zip(gradient)
            {
                *weight += step.compute_update(gradient);
            }
        }
        Ok(Box::new(network))
    }

    fn load(&self, json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        let network: Network = serde_json::from_str(json)?;
        let Network { sizes, weights } = &network;
        let is_valid = sizes.len() > 1
            && (sizes[0], sizes[sizes.len() - 1]) == (shape.features, shape.classes)
            && sizes.iter().all(|size| (1..weights.len()).contains(size))
            && sizes.windows(2).map(|pair| (pair[0] + 1) * pair[1]).sum::<usize>() == weights.len();
        Error::ensure_valid_model(is_valid, "the network does not match the features and classes")?;
        Ok(Box::new(network))
    }
}

/// One weight's step size, which grows while its gradient keeps its sign and shrinks when the sign
/// changes (iRPROP⁻).
#[derive(Clone, Copy)]
struct Rprop {
    size: f32,
    gradient: f32,
}

impl Rprop {
    const INITIAL: Self = Self { size: 0.05, gradient: 0.0 };
    const DECREASE_FACTOR: f32 = 0.5;
    const INCREASE_FACTOR: f32 = 1.2;
    const MIN_SIZE: f32 = 1e-6;
    const MAX_SIZE: f32 = 1.0;

    fn compute_update(&mut self, gradient: f32) -> f32 {
        if gradient * self.gradient < 0.0 {
            *self = Self {
                size: (self.size * Self::DECREASE_FACTOR).max(Self::MIN_SIZE),
                gradient: 0.0,
            };
        } else {
            let growth = if gradient * self.gradient > 0.0 { Self::INCREASE_FACTOR } else { 1.0 };
            *self = Self { size: (self.size * growth).min(Self::MAX_SIZE), gradient };
        }
        if self.gradient == 0.0 { 0.0 } else { -self.size.copysign(gradient) }
    }
}

/// Rows that pass through the network together.
const BLOCK_ROWS: usize = 128;
const BLOCKS_PER_TASK: usize = 16;
/// A Gaussian prior on the weights, which keeps them finite on separable data.
const WEIGHT_DECAY: f32 = 0.1;

/// One unit's values for a block of rows.
type Unit = [f32; BLOCK_ROWS];

struct Block<'a> {
    /// Each feature, then the bias's constant 1.
    inputs: Vec<Unit>,
    labels: &'a [usize],
}

impl<'a> Block<'a> {
    fn new(rows: &[f32], labels: &'a [usize]) -> Self {
        let features = rows.len() / labels.len();
        let mut inputs = vec![[1.0; BLOCK_ROWS]; features + 1];
        rows.iter()
            .enumerate()
            .for_each(|(index, &x)| inputs[index % features][index / features] = x);
        Self { inputs, labels }
    }
}

#[derive(Serialize, Deserialize)]
struct Network {
    /// The units of each layer, inputs first.
    sizes: Vec<usize>,
    /// Layer by layer and unit by unit: its inputs' weights, then its bias.
    weights: Vec<f32>,
}

impl Network {
    /// Glorot uniform initialisation.
    fn new_random(sizes: Vec<usize>, seed: u64) -> Self {
        let (mut weights, mut rng) = (Vec::new(), create_rng(seed, 0));
        for pair in sizes.windows(2) {
            let bound = (6.0 / (pair[0] + pair[1]) as f32).sqrt();
            weights.extend((0..(pair[0] + 1) * pair[1]).map(|_| rng.random_range(-bound..bound)));
        }
        Self { sizes, weights }
    }

    /// Each layer's weights, one column per unit.
    fn layers(&self) -> Vec<MatRef<'_, f32>> {
        let mut remaining = self.weights.as_slice();
        let layer = |pair: &[usize]| {
            let layer_weights;
            (layer_weights, remaining) = remaining.split_at((pair[0] + 1) * pair[1]);
            MatRef::from_column_major_slice(layer_weights, pair[0] + 1, pair[1])
        };
        self.sizes.windows(2).map(layer).collect()
    }

    fn compute_gradient(&self, blocks: &[Block<'_>]) -> Vec<f32> {
        let layers = self.layers();
        // Fixed chunks, summed in order, so that the result is independent of the thread count.
        let partial_gradients = parallel::map(blocks.chunks(BLOCKS_PER_TASK), |task_blocks| {
            let mut pass = Backpropagation::new(&layers);
            task_blocks.iter().for_each(|block| pass.run(block));
            pass.gradients.concat()
        });
        let mut gradient: Vec<f32> = self.weights.iter().map(|w| WEIGHT_DECAY * w).collect();
        partial_gradients.for_each(|partial| add(&mut gradient, &partial));
        gradient
    }
}

impl Classifier for Network {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        let (mut values, mut weights) = (row.to_vec(), self.weights.as_slice());
        for &size in &self.sizes[1..] {
            let layer_weights;
            (layer_weights, weights) = weights.split_at((values.len() + 1) * size);
            let units = layer_weights.chunks_exact(values.len() + 1).map(|unit| {
                let sum = unit.iter().zip(values.iter().chain(&[1.0])).map(|(w, x)| w * x).sum();
                if weights.is_empty() { sum } else { tanh(sum) }
            });
            values = units.collect();
        }
        probabilities.copy_from_slice(&values);
        softmax(probabilities);
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}

/// Forward and backward passes that sum the gradient over blocks.
struct Backpropagation<'a> {
    layers: &'a [MatRef<'a, f32>],
    /// Each layer's outputs and a constant 1. The backward pass overwrites them with its errors.
    outputs: Vec<Vec<Unit>>,
    backpropagated: Vec<Unit>,
    gradients: Vec<Vec<f32>>,
}

impl<'a> Backpropagation<'a> {
    fn new(layers: &'a [MatRef<'a, f32>]) -> Self {
        let outputs =
            layers.iter().map(|layer| vec![[1.0; BLOCK_ROWS]; layer.ncols() + 1]).collect();
        let gradients = layers.iter().map(|w| vec![0.0; w.nrows() * w.ncols()]).collect();
        Self { layers, outputs, backpropagated: Vec::new(), gradients }
    }

    fn run(&mut self, block: &Block<'_>) {
        dispatch_simd(
            #[inline(always)]
            || {
                self.forward(block);
                self.backward(block);
            },
        );
    }

    /// Leaves the cross-entropy's gradient in the last layer's outputs.
    #[inline(always)]
    fn forward(&mut self, block: &Block<'_>) {
        let mut inputs = block.inputs.as_slice();
        for (depth, (&weights, outputs)) in self.layers.iter().zip(&mut self.outputs).enumerate() {
            let units = &mut outputs[..weights.ncols()];
            matmul(as_matrix_mut(units), Accum::Replace, as_matrix(inputs), weights, 1.0, Par::Seq);
            if depth + 1 < self.layers.len() {
                for sum in units.as_flattened_mut() {
                    *sum = tanh(*sum);
                }
            } else {
                softmax_rows(units);
                block.labels.iter().enumerate().for_each(|(row, &class)| units[class][row] -= 1.0);
                units.iter_mut().for_each(|unit| unit[block.labels.len()..].fill(0.0));
            }
            inputs = outputs;
        }
    }

    #[inline(always)]
    fn backward(&mut self, block: &Block<'_>) {
        for (depth, weights) in self.layers.iter().enumerate().rev() {
            let (earlier, later) = self.outputs.split_at_mut(depth);
            let errors = as_matrix(&later[0][..weights.ncols()]);
            let inputs = as_matrix(earlier.last().unwrap_or(&block.inputs));
            let (rows, columns) = weights.shape();
            let sum =
                MatMut::from_column_major_slice_mut(&mut self.gradients[depth], rows, columns);
            matmul(sum, Accum::Add, inputs.transpose(), errors, 1.0, Par::Seq);
            let Some(hidden) = earlier.last_mut() else { return };
            self.backpropagated.resize(rows - 1, [0.0; BLOCK_ROWS]);
            let back = weights.subrows(0, rows - 1).transpose();
            matmul(
                as_matrix_mut(&mut self.backpropagated),
                Accum::Replace,
                errors,
                back,
                1.0,
                Par::Seq,
            );
            for (y, backpropagated) in
                hidden.as_flattened_mut().iter_mut().zip(self.backpropagated.as_flattened())
            {
                *y = backpropagated * (1.0 - *y * *y);
            }
        }
    }
}

fn as_matrix(units: &[Unit]) -> MatRef<'_, f32> {
    MatRef::from_column_major_slice(units.as_flattened(), BLOCK_ROWS, units.len())
}

fn as_matrix_mut(units: &mut [Unit]) -> MatMut<'_, f32> {
    let columns = units.len();
    MatMut::from_column_major_slice_mut(units.as_flattened_mut(), BLOCK_ROWS, columns)
}
