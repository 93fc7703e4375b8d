//! Model files: loading, then prediction.
#![no_main]

use std::collections::HashMap;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// The file with its checksum recomputed, which would otherwise reject nearly every mutation.
fn repair_checksum(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut file: HashMap<String, &RawValue> = serde_json::from_slice(bytes).ok()?;
    let digest = Sha256::digest(file.get("model")?.get());
    let checksum: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let checksum = serde_json::value::to_raw_value(&checksum).ok()?;
    file.insert("sha256".into(), &checksum);
    serde_json::to_vec(&file).ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let repaired = repair_checksum(bytes);
    let json = repaired.as_deref().unwrap_or(bytes);
    let Ok(model) = mimo_identify::Model::from_json(json, &modclass_ml::Backends::default()) else {
        return;
    };
    let classifier = model.classifier();
    let values = [0.0, 1.0, -2.5, 1e30];
    let rows = values.map(|value| vec![value; classifier.features().len()]).concat();
    if let Ok(probabilities) = classifier.predict(&rows) {
        assert_eq!(probabilities.len(), values.len() * classifier.classes().len());
    }
});
