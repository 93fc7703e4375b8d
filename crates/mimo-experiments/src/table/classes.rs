use std::collections::HashMap;

use mimo_core::Modulation;

/// Numbers classes in the order of their first appearance.
///
/// Spellings of one modulation, such as `16QAM` and `qam16`, are one class, as are `2` and `2.0`.
#[derive(Default)]
pub(crate) struct Classes {
    by_spelling: HashMap<String, usize>,
    pub names: Vec<String>,
}

impl Classes {
    /// The index of a class that has appeared.
    pub fn find(&self, spelling: &str) -> Option<usize> {
        self.by_spelling.get(spelling).copied().or_else(|| {
            let name = canonicalise_name(spelling);
            self.names.iter().position(|known| known == name)
        })
    }

    /// The index of a class, which may be new.
    pub fn index(&mut self, spelling: &str) -> usize {
        if let Some(&index) = self.by_spelling.get(spelling) {
            return index;
        }
        let index = self.find(spelling).unwrap_or_else(|| {
            self.names.push(canonicalise_name(spelling).to_owned());
            self.names.len() - 1
        });
        self.by_spelling.insert(spelling.to_owned(), index);
        index
    }
}

fn canonicalise_name(spelling: &str) -> &str {
    let integer = spelling.strip_suffix(".0").filter(|digits| digits.parse::<i64>().is_ok());
    spelling.parse().map_or(integer.unwrap_or(spelling), |modulation: Modulation| modulation.name())
}
