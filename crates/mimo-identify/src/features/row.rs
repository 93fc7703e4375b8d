use std::fmt::Display;

/// Collects features, and their names if requested.
pub(super) struct Row {
    pub values: Vec<f32>,
    pub names: Option<Vec<String>>,
}

impl Row {
    pub fn with_capacity(values: usize) -> Self {
        Self { values: Vec::with_capacity(values), names: None }
    }

    pub fn with_names() -> Self {
        Self { values: Vec::new(), names: Some(Vec::new()) }
    }

    #[inline]
    pub fn push(&mut self, name: impl Display, value: f64) {
        self.values.push(value as f32);
        if let Some(names) = &mut self.names {
            names.push(name.to_string());
        }
    }
}
