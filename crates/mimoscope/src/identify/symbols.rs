//! `--symbols-out`. The array's shape is known only at the end, so the symbols are buffered on disk.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use iq_io::NpyWriter;
use mimo_core::C32;
use mimo_identify::{Answer, Options};

/// A signal counts as saved whole from this fraction of its estimated symbol count.
const MIN_SAVED_FRACTION: f64 = 0.99;
/// The same for a signal within the symbol limit, whose power ramps inflate the estimate.
const MIN_SAVED_FRACTION_OF_BURST: f64 = 0.8;

pub struct SymbolBuffer {
    temp_file: BufWriter<File>,
    /// The length of each stream of each answer.
    lengths: Vec<Vec<usize>>,
}

impl SymbolBuffer {
    pub fn new() -> io::Result<Self> {
        Ok(Self { temp_file: BufWriter::new(tempfile::tempfile()?), lengths: Vec::new() })
    }

    pub fn add(&mut self, answer: &Answer) -> io::Result<()> {
        let mut streams = answer.streams.iter().map(|stream| &stream.symbols);
        self.lengths.push(streams.clone().map(Vec::len).collect());
        streams.try_for_each(|symbols| self.temp_file.write_all(bytemuck::cast_slice(symbols)))
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.iter().flatten().all(|&length| length == 0)
    }

    /// Writes streams × symbols for one answer, and answers × streams × symbols, padded with
    /// zeros, for several.
    pub fn write(self, sink: impl Write) -> io::Result<()> {
        let stream_count = self.lengths.iter().map(Vec::len).max().unwrap_or(0);
        let max_length = self.lengths.iter().flatten().copied().max().unwrap_or(0);
        let shape = [self.lengths.len(), stream_count, max_length].map(|axis| axis as u64);
        let mut writer = NpyWriter::derived(sink, &shape[usize::from(self.lengths.len() == 1)..])?;
        let mut temp_file = BufReader::new(self.temp_file.into_inner()?);
        temp_file.rewind()?;
        let mut row = vec![C32::ZERO; max_length];
        for lengths in &self.lengths {
            for stream in 0..stream_count {
                let (symbols, padding) =
                    row.split_at_mut(lengths.get(stream).copied().unwrap_or(0));
                temp_file.read_exact(bytemuck::cast_slice_mut(symbols))?;
                padding.fill(C32::ZERO);
                writer.write(&row)?;
            }
        }
        writer.finish().map(drop)
    }
}

/// A warning if only some of the symbols of a capture's signal were recovered.
pub fn describe_truncation(answer: &Answer, options: &Options) -> Option<String> {
    const ADVICE: &str = "read it in segments, with --start and --length";
    let saved_count = answer.streams.first()?.symbols.len();
    // Preambles and empty resource blocks leave an OFDM signal's symbol count unknown.
    if answer.ofdm.is_some() {
        return (saved_count >= options.max_symbols)
            .then(|| format!("only {saved_count} of a signal's symbols are saved; {ADVICE}"));
    }
    let transmitted_count =
        answer.length as f64 * answer.symbol_rate? / answer.sample_rate.unwrap_or(1.0);
    let exceeds_limit = transmitted_count > options.max_symbols as f64;
    let min_fraction = if exceeds_limit { MIN_SAVED_FRACTION } else { MIN_SAVED_FRACTION_OF_BURST };
    (options.is_capture() && (saved_count as f64) < min_fraction * transmitted_count).then(|| {
        format!(
            "{saved_count} of a signal's roughly {transmitted_count:.0} symbols are saved; {ADVICE}"
        )
    })
}
