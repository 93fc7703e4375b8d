//! The stage that draws shaped or space-time coded symbols.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use mimo_channel::{MaxwellBoltzmann, SpaceTimeEncoder};
use mimo_core::{C32, Constellation, Frame, SpaceTimeCode, Stream};

use super::keys::KeyReader;
use super::params::Impairments;
use crate::Error;

/// The valid entropy losses, in bits. A link serves every built-in constellation, and at a loss of
/// 1 bit 4PAM degenerates to BPSK.
const SHAPING_LOSS_RANGE: RangeInclusive<f64> = 0.0..=0.99;
/// The number of cached distributions, which exceeds the number of built-in constellations.
const CACHE_CAPACITY: usize = 64;

type ShapingCache = Vec<(Constellation, Arc<MaxwellBoltzmann>)>;

#[derive(Clone, Debug)]
pub(crate) struct SymbolSource {
    code: SpaceTimeCode,
    shaping_loss_bits: Option<f64>,
    /// Solving for a distribution takes longer than simulating a frame.
    shaping_cache: Arc<Mutex<ShapingCache>>,
}

impl SymbolSource {
    /// `None` for uncoded, equally likely symbols.
    pub(super) fn new(params: &Impairments, keys: &mut KeyReader) -> Result<Option<Self>, Error> {
        let code = params.space_time_code.unwrap_or_default();
        let shaping_loss_bits =
            keys.read_flat("shaping_loss_bits", params.shaping_loss_bits, SHAPING_LOSS_RANGE)?;
        if code == SpaceTimeCode::None && shaping_loss_bits.is_none() {
            return Ok(None);
        }
        let source = Self { code, shaping_loss_bits, shaping_cache: Arc::default() };
        keys.record_flat(source.key());
        Ok(Some(source))
    }

    pub fn code(&self) -> SpaceTimeCode {
        self.code
    }

    /// A key that makes this source differ from uncoded, equally likely symbols.
    pub fn key(&self) -> &'static str {
        if self.code == SpaceTimeCode::None { "shaping_loss_bits" } else { "space_time_code" }
    }

    /// Fills each row of `frame` after its `pilot_length` pilots, and returns the first slot of the
    /// code. After pilots that is 0; without them it is uniform, since a receiver cannot know it.
    pub fn fill_frame(
        &self,
        constellation: &Constellation,
        pilot_length: usize,
        stream: &mut Stream,
        frame: &mut Frame,
    ) -> Result<usize, Error> {
        let shaping = self
            .shaping_loss_bits
            .map(|loss| self.get_distribution(constellation, loss))
            .transpose()?;
        let fill_symbols = |stream: &mut Stream, symbols: &mut [C32]| match &shaping {
            Some(distribution) => distribution.fill_symbols(stream, symbols),
            None => stream.fill_symbols(constellation.points(), symbols),
        };
        if self.code == SpaceTimeCode::None {
            frame.rows_mut().for_each(|row| fill_symbols(stream, &mut row[pilot_length..]));
            return Ok(0);
        }
        let (block_length, payload_length) =
            (self.code.block_length(), frame.samples() - pilot_length);
        let first_slot = if pilot_length == 0 { stream.random_index(block_length) } else { 0 };
        let block_count = (first_slot + payload_length).div_ceil(block_length);
        let mut symbols = vec![C32::ZERO; block_count * self.code.symbols_per_block()];
        fill_symbols(stream, &mut symbols);
        let encoded = SpaceTimeEncoder::new(self.code).encode(&symbols);
        for (row, encoded) in frame.rows_mut().zip(encoded.rows()) {
            row[pilot_length..].copy_from_slice(&encoded[first_slot..][..payload_length]);
        }
        Ok(first_slot)
    }

    fn get_distribution(
        &self,
        constellation: &Constellation,
        loss_bits: f64,
    ) -> Result<Arc<MaxwellBoltzmann>, Error> {
        let mut cache = self.shaping_cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, distribution)) = cache.iter().find(|(key, _)| key == constellation) {
            return Ok(distribution.clone());
        }
        let distribution = Arc::new(MaxwellBoltzmann::new(constellation, loss_bits)?);
        cache.truncate(CACHE_CAPACITY - 1);
        cache.push((constellation.clone(), distribution.clone()));
        Ok(distribution)
    }
}
