use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::Node;
use crate::kernels::{LANES, add, dispatch_simd, normalise, softmax, transpose};
use crate::{Classifier, Error, Shape, most_probable};

/// Up to this many splits, testing them all is faster than a traversal.
const MAX_SCANNED_SPLITS: usize = 256;

/// Trees whose leaves' scores are summed: the fitted form of every tree learner.
#[derive(Serialize, Deserialize)]
pub struct Forest {
    pub vote: Vote,
    pub trees: Vec<Tree>,
}

/// How summed scores become probabilities.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vote {
    Mean,
    Softmax,
}

/// A split's index if not negative, and otherwise the complement of a leaf's.
pub type Link = i32;

/// A tree in flat arrays, built from the leaves up.
#[derive(Default, Serialize, Deserialize)]
pub struct Tree {
    root: Link,
    /// Feature, threshold, and where to go at or below the threshold and above it.
    splits: Vec<(u32, f32, [Link; 2])>,
    /// Each leaf's score for each class.
    leaves: Vec<f32>,
}

impl Forest {
    pub fn load(json: &str, shape: Shape) -> Result<Box<dyn Classifier>, Error> {
        let forest: Self = serde_json::from_str(json)?;
        forest.validate(shape)?;
        Ok(Box::new(forest))
    }

    pub fn validate(&self, shape: Shape) -> Result<(), Error> {
        let is_valid =
            !self.trees.is_empty() && self.trees.iter().all(|tree| tree.is_valid_for(shape));
        Error::ensure_valid_model(is_valid, "a tree does not match the features and classes")
    }

    /// One tree at a time, so that it stays in the cache.
    pub fn predict_rows(&self, rows: &[f32], shape: Shape, probabilities: &mut [f32]) {
        let (mut links, mut columns) = (vec![0; rows.len() / shape.features], Vec::new());
        probabilities.fill(0.0);
        for tree in &self.trees {
            links.fill(tree.root);
            if tree.splits.len() > MAX_SCANNED_SPLITS || links.len() < LANES {
                tree.traverse(rows, shape.features, &mut links);
            } else {
                if columns.is_empty() {
                    columns = transpose(rows, shape.features);
                }
                tree.scan_splits(&columns, &mut links);
            }
            for (sums, &link) in probabilities.chunks_exact_mut(shape.classes).zip(&links) {
                add(sums, &tree.leaves[!link as usize * shape.classes..][..shape.classes]);
            }
        }
        for scores in probabilities.chunks_exact_mut(shape.classes) {
            match self.vote {
                Vote::Mean => normalise(scores),
                Vote::Softmax => softmax(scores),
            }
        }
    }
}

impl Classifier for Forest {
    fn predict(&self, row: &[f32], probabilities: &mut [f32]) {
        self.predict_rows(
            row,
            Shape { features: row.len(), classes: probabilities.len() },
            probabilities,
        );
    }

    fn predict_batch(
        &self,
        rows: &[f32],
        shape: Shape,
        probabilities: &mut [f32],
    ) -> Result<(), Error> {
        self.predict_rows(rows, shape, probabilities);
        Ok(())
    }

    fn save(&self) -> Result<String, Error> {
        serde_json::to_string(self).map_err(Error::backend)
    }
}

impl Tree {
    /// A tree whose leaf `c` gives `score` to class `c` alone. All pure leaves share these.
    pub fn with_class_leaves(classes: usize, score: f32) -> Self {
        let mut leaves = vec![0.0; classes * classes];
        leaves.iter_mut().step_by(classes + 1).for_each(|diagonal| *diagonal = score);
        Self { leaves, ..Self::default() }
    }

    /// The link to the shared leaf of `class`.
    pub fn class_leaf(class: usize) -> Link {
        !(class as Link)
    }

    /// Each leaf scores the classes by their fractions of its training rows.
    pub fn from_class_fractions(root: &Node) -> Self {
        Self::with_class_leaves(root.weights.len(), 1.0).with_nodes(root, &|tree, weights| {
            let total: f64 = weights.iter().sum();
            match weights.iter().position(|&weight| weight == total) {
                Some(class) => Self::class_leaf(class),
                None => tree.push_leaf(weights.iter().map(|weight| (weight / total) as f32)),
            }
        })
    }

    /// Each leaf gives `score` to its majority class.
    pub fn from_majority_votes(root: &Node, score: f32) -> Self {
        Self::with_class_leaves(root.weights.len(), score)
            .with_nodes(root, &|_, weights| Self::class_leaf(most_probable(weights)))
    }

    /// Adds a leaf, as the root until a split is added.
    pub fn push_leaf(&mut self, scores: impl ExactSizeIterator<Item = f32>) -> Link {
        self.root = !((self.leaves.len() / scores.len()) as Link);
        self.leaves.extend(scores);
        self.root
    }

    /// Adds a split over two earlier nodes, as the root.
    pub fn push_split(&mut self, feature: usize, threshold: f32, children: [Link; 2]) -> Link {
        self.root = self.splits.len() as Link;
        self.splits.push((feature as u32, threshold, children));
        self.root
    }

    pub fn with_root(self, root: Link) -> Self {
        Self { root, ..self }
    }

    /// Replaces the scores of all leaves. Without a split, the first is the root.
    pub fn with_leaves(self, leaves: Vec<f32>) -> Self {
        Self { root: self.splits.len() as Link - 1, leaves, ..self }
    }

    /// Sets each of `links`, initially the root, to the leaf that its row reaches.
    ///
    /// A traversal is a chain of dependent loads of unpredictable length, so several rows are
    /// interleaved.
    fn traverse(&self, rows: &[f32], features: usize, links: &mut [Link]) {
        const ROW_BATCH_SIZE: usize = 16;
        for (rows, links) in
            rows.chunks(ROW_BATCH_SIZE * features).zip(links.chunks_mut(ROW_BATCH_SIZE))
        {
            let mut is_traversing = self.root >= 0;
            while std::mem::take(&mut is_traversing) {
                for (link, row) in links.iter_mut().zip(rows.chunks_exact(features)) {
                    let (feature, threshold, children) = &self.splits[(*link).max(0) as usize];
                    let next = children[usize::from(row[*feature as usize] > *threshold)];
                    *link = select_unpredictable(*link < 0, *link, next);
                    is_traversing |= *link >= 0;
                }
            }
        }
    }

    /// As [`Self::traverse`], for rows in column-major order. It tests every row against every
    /// split, parents first, which vectorises.
    fn scan_splits(&self, columns: &[f32], links: &mut [Link]) {
        dispatch_simd(
            #[inline(always)]
            || {
                for (index, &(feature, threshold, [left, right])) in
                    self.splits.iter().enumerate().rev()
                {
                    let column = &columns[feature as usize * links.len()..];
                    for (link, &value) in links.iter_mut().zip(column) {
                        let child = if value > threshold { right } else { left };
                        *link = if *link == index as Link { child } else { *link };
                    }
                }
            },
        );
    }

    fn with_nodes(mut self, root: &Node, leaf: &impl Fn(&mut Self, &[f64]) -> Link) -> Self {
        let root = self.push_node(root, leaf);
        self.with_root(root)
    }

    fn push_node(&mut self, node: &Node, leaf: &impl Fn(&mut Self, &[f64]) -> Link) -> Link {
        let Some(split) = &node.split else { return leaf(self, &node.weights) };
        let children = split.children.each_ref().map(|child| self.push_node(child, leaf));
        self.push_split(split.feature, split.threshold, children)
    }

    /// Whether every traversal ends at a leaf: links lead only to earlier splits.
    fn is_valid_for(&self, shape: Shape) -> bool {
        let valid = |link: Link, splits: usize| match usize::try_from(link) {
            Ok(split) => split < splits,
            Err(_) => (!link as usize) < self.leaves.len() / shape.classes,
        };
        valid(self.root, self.splits.len())
            && self.splits.iter().enumerate().all(|(index, (feature, _, children))| {
                (*feature as usize) < shape.features
                    && children.iter().all(|&child| valid(child, index))
            })
    }
}
