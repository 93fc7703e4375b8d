//! The rows that time `identify` on single-carrier captures.

use std::fs::File;

use anyhow::Result;
use iq_io::NpyWriter;
use mimo_core::{C32, Frame, Modulation, Stream, from_db};
use mimo_dsp::{Pulse, PulseShaper, shift_carrier, vector};
use serde_json::Value;

use super::row::Baseline::Release;
use super::row::{Agreement, Row};
use super::{Bench, Timing};

/// Each check is the fraction of the transmitted samples that get the right name and count. A
/// receiver may leave out a few symbols at the ends of a capture.
const SAME_COVERAGE: Agreement = Agreement::NoLowerBy(0.005);
const ROLLOFF: f64 = 0.35;

pub const ROWS: &[Row] = &[
    Row {
        name: "crowded",
        work: "`identify`, 131,000 samples with 90 QPSK signals",
        measure: measure_crowded_band,
        baselines: &[Release],
        agreement: SAME_COVERAGE,
    },
    Row {
        name: "array",
        work: "`identify`, a 16×16 capture of 4,096 QPSK symbols at 4 samples each",
        measure: measure_array,
        baselines: &[Release],
        agreement: SAME_COVERAGE,
    },
    Row {
        name: "unbroken",
        work: "`identify`, 16 million samples of QPSK (the release examines only 1% of them)",
        measure: measure_unbroken_signal,
        baselines: &[Release],
        agreement: SAME_COVERAGE,
    },
];

fn measure_crowded_band(bench: &Bench) -> Result<Timing> {
    const SIGNAL_COUNT: usize = 90;
    let random = &mut Stream::new(1, 0);
    let signals = transmit_qpsk([SIGNAL_COUNT, 655], 200, random, |index| {
        0.96 * (index as f64 + 0.5) / SIGNAL_COUNT as f64 - 0.48
    })?;
    let capture = receive(&signals, &[C32::ONE; SIGNAL_COUNT], 25.0, random);
    measure_capture(bench, &capture, SIGNAL_COUNT, 1)
}

fn measure_array(bench: &Bench) -> Result<Timing> {
    const ANTENNA_COUNT: usize = 16;
    let random = &mut Stream::new(2, 0);
    let streams = transmit_qpsk([ANTENNA_COUNT, 4096], 4, random, |_| 0.03)?;
    let mut channel = [C32::ZERO; ANTENNA_COUNT * ANTENNA_COUNT];
    random.fill_gaussian((ANTENNA_COUNT as f32).recip(), &mut channel);
    measure_capture(bench, &receive(&streams, &channel, 25.0, random), 1, ANTENNA_COUNT)
}

fn measure_unbroken_signal(bench: &Bench) -> Result<Timing> {
    let random = &mut Stream::new(3, 0);
    let signal = transmit_qpsk([1, 3_200_000], 5, random, |_| 0.05)?;
    measure_capture(bench, &receive(&signal, &[C32::ONE], 20.0, random), 1, 1)
}

/// Independent streams of pulses of unit energy, each at the `carrier` of its index.
fn transmit_qpsk(
    [stream_count, symbol_count]: [usize; 2],
    samples_per_symbol: usize,
    random: &mut Stream,
    carrier: impl Fn(usize) -> f64,
) -> Result<Frame> {
    let shaper = PulseShaper::new(Pulse::with_rolloff(ROLLOFF)?, samples_per_symbol as f64)?;
    let mut streams = Frame::zeros(stream_count, symbol_count * samples_per_symbol);
    let mut symbols = vec![C32::ZERO; symbol_count];
    for (index, samples) in streams.rows_mut().enumerate() {
        random.fill_symbols(Modulation::Qpsk.constellation().points(), &mut symbols);
        shaper.shape(&symbols, 0.3, samples);
        shift_carrier(samples, carrier(index));
    }
    Ok(streams)
}

/// `streams` through `channel`, which has a row for each antenna, with noise at an Es/N0 of `snr_db`.
fn receive(streams: &Frame, channel: &[C32], snr_db: f64, random: &mut Stream) -> Frame {
    let mut capture = Frame::zeros(channel.len() / streams.antennas(), streams.samples());
    let mut noise = vec![C32::ZERO; streams.samples()];
    for (samples, gains) in capture.rows_mut().zip(channel.chunks(streams.antennas())) {
        random.fill_gaussian(from_db(-snr_db) as f32, &mut noise);
        let inputs: Vec<&[C32]> = streams.rows().chain([&noise[..]]).collect();
        vector::combine(&inputs, &[gains, &[C32::ONE]].concat(), samples);
    }
    capture
}

/// `capture` holds `signal_count` unbroken signals of `stream_count` streams each.
fn measure_capture(
    bench: &Bench,
    capture: &Frame,
    signal_count: usize,
    stream_count: usize,
) -> Result<Timing> {
    let shape = [1, capture.antennas() as u64, capture.samples() as u64];
    let mut file = NpyWriter::new(File::create(bench.path("capture.npy"))?, &shape)?;
    file.write(capture.as_slice())?;
    file.finish()?;
    let (seconds, answers) = bench.time_identify("capture.npy")?;
    let is_right =
        |answer: &&Value| answer["modulation"] == "QPSK" && answer["tx_antennas"] == stream_count;
    let covered: f64 = answers.iter().filter(is_right).filter_map(|a| a["length"].as_f64()).sum();
    Ok(Timing { seconds, check: covered / (signal_count * capture.samples()) as f64 })
}
