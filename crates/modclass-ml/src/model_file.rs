//! The saved form of a model: JSON, with a format version and a checksum.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use crate::model::Header;
use crate::{Backends, Error, Model, Shape};

const FORMAT: &str = "modclass-model";

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: &'a str,
    format_version: u64,
    // Optional, so that a later version is recognised whatever else it changes.
    sha256: Option<String>,
    #[serde(borrow)]
    model: Option<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
struct Body<'a, Notes> {
    header: Header,
    notes: Notes,
    #[serde(borrow)]
    classifier: &'a RawValue,
}

impl Model {
    /// The version of the format that [`Self::save`] writes. Every earlier one can be loaded.
    pub const FORMAT_VERSION: u64 = 1;

    /// The model as JSON, with any `notes` that the caller stores with it; `&()` for none.
    ///
    /// # Errors
    /// If the classifier or `notes` cannot be serialised.
    pub fn save(&self, notes: &impl Serialize) -> Result<String, Error> {
        let classifier = RawValue::from_string(self.classifier.save()?).map_err(Error::backend)?;
        let body = Body { header: self.header.clone(), notes, classifier: &classifier };
        let body = to_raw_value(&body).map_err(Error::backend)?;
        let envelope = Envelope {
            format: FORMAT,
            format_version: Self::FORMAT_VERSION,
            sha256: Some(compute_checksum(&body)),
            model: Some(&body),
        };
        Ok(serde_json::to_string(&envelope).map_err(Error::backend)? + "\n")
    }

    /// Restores a saved model and its notes, with the one of `backends` that fitted it.
    ///
    /// # Errors
    /// If the file is corrupt, of a newer format version, or of a backend not in `backends`.
    pub fn load<Notes: DeserializeOwned>(
        json: &[u8],
        backends: &Backends,
    ) -> Result<(Self, Notes), Error> {
        let Envelope { format, format_version, sha256, model } = serde_json::from_slice(json)?;
        Error::ensure_valid_model(format == FORMAT, "it names another format")?;
        if format_version > Self::FORMAT_VERSION {
            return Err(Error::UnsupportedVersion(format_version));
        }
        let verified = model.filter(|&body| sha256 == Some(compute_checksum(body)));
        let body = verified.ok_or_else(|| Error::Corrupt("its checksum does not match".into()))?;
        let Body { header, notes, classifier } = serde_json::from_str(body.get())?;
        let classifier =
            backends.get(&header.backend)?.load(classifier.get(), derive_shape(&header)?)?;
        Ok((Self { header, classifier }, notes))
    }
}

/// The shape that the classifier must have.
fn derive_shape(header: &Header) -> Result<Shape, Error> {
    let (inputs, classes) = (header.features.len(), header.classes.len());
    let features = header.transform.as_ref().map_or(inputs, |transform| transform.output_count());
    let is_consistent = inputs.min(features).min(classes) > 0
        && header.transform.iter().all(|transform| transform.is_valid_for(inputs));
    Error::ensure_valid_model(is_consistent, "its features, transform and classes do not match")?;
    Ok(Shape { features, classes })
}

fn compute_checksum(body: &RawValue) -> String {
    Sha256::digest(body.get()).iter().map(|byte| format!("{byte:02x}")).collect()
}
