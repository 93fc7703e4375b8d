//! The rows that time `identify` on short 8-bit OOK and FSK captures.

use std::fs;

use anyhow::Result;
use mimo_core::{C32, Stream, from_db};
use relay_sim::{LineCode, NarrowbandLink, NarrowbandParams, WaveformKind};
use serde_json::Value;

use super::peers::Peer::Urh;
use super::row::Baseline::{Release, Script};
use super::row::{Agreement, Row};
use super::{Bench, Timing};

const CAPTURE_COUNT: usize = 12;
/// The sample rates in hertz, and the sample counts, of typical RTL-SDR recordings.
const SAMPLE_RATES: [f64; 3] = [250e3, 250e3, 1e6];
const SAMPLE_COUNTS: [usize; 4] = [65_536, 131_072, 262_144, 500_000];
/// URH rounds a symbol's length to as few as one significant digit.
const SYMBOL_LENGTH_TOLERANCE: f64 = 0.2;

pub const ROWS: &[Row] = &[
    Row {
        name: "keyed-ook",
        work: "`identify`, an 8-bit capture of OOK packets, 65,536 to 500,000 samples",
        measure: |bench| measure_captures(bench, WaveformKind::Ook),
        baselines: &[Script(Urh, "ook"), Release],
        agreement: Agreement::NoLowerBy(0.0),
    },
    Row {
        name: "keyed-fsk",
        work: "The same with FSK packets",
        measure: |bench| measure_captures(bench, WaveformKind::Fsk2),
        baselines: &[Script(Urh, "fsk"), Release],
        agreement: Agreement::NoLowerBy(0.0),
    },
];

/// The check is the fraction of captures that get their modulation and their symbol length. The
/// peer reads that length from the file's name.
fn measure_captures(bench: &Bench, waveform: WaveformKind) -> Result<Timing> {
    let mut captures = Vec::new();
    for index in 0..CAPTURE_COUNT {
        let stream = &mut Stream::new(1, index as u64);
        let params = draw_params(waveform, SAMPLE_RATES[index % SAMPLE_RATES.len()], stream);
        let bytes = record_packets(&params, SAMPLE_COUNTS[index % SAMPLE_COUNTS.len()], stream)?;
        let name = format!("{index:02}-{:.2}.cu8", params.sps);
        fs::write(bench.path(&name), bytes)?;
        captures.push((name, params.sps));
    }
    let names: Vec<&str> = captures.iter().map(|(name, _)| name.as_str()).collect();
    let (seconds, answers) = bench.time_identify(&names.join(" "))?;
    let is_correct = |answer: &Value, name: &str, sps: f64| {
        let rate = answer["symbol_rate"].as_f64().unwrap_or(0.0);
        answer["file"].as_str().is_some_and(|file| file.ends_with(name))
            && answer["modulation"] == waveform.name()
            && ((rate * sps).recip() - 1.0).abs() < SYMBOL_LENGTH_TOLERANCE
    };
    let correct =
        captures.iter().filter(|(name, sps)| answers.iter().any(|a| is_correct(a, name, *sps)));
    let count = CAPTURE_COUNT as f64;
    Ok(Timing { seconds: seconds / count, check: correct.count() as f64 / count })
}

fn draw_log_uniform(low: f64, high: f64, stream: &mut Stream) -> f64 {
    low * (high / low).powf(stream.uniform())
}

/// A sensor or a remote control: OOK at 2 to 8 kBd, or FSK at 8 to 20 kBd with a deviation of 15 to
/// 50 kHz, within 40 kHz of the tuned frequency.
fn draw_params(waveform: WaveformKind, sample_rate: f64, stream: &mut Stream) -> NarrowbandParams {
    let (symbol_rate, line_codes) = match waveform {
        WaveformKind::Ook => {
            (draw_log_uniform(2e3, 8e3, stream), [LineCode::Pwm, LineCode::Manchester])
        }
        _ => (draw_log_uniform(8e3, 20e3, stream), [LineCode::Nrz, LineCode::Manchester]),
    };
    NarrowbandParams {
        waveform,
        sps: sample_rate / symbol_rate,
        modulation_index: 2.0 * draw_log_uniform(15e3, 50e3, stream) / symbol_rate,
        line_code: line_codes[stream.random_index(line_codes.len())],
        carrier_offset: (2.0 * stream.uniform() - 1.0) * 40e3 / sample_rate,
        carrier_drift: 500.0 / sample_rate,
        ..NarrowbandParams::default()
    }
}

/// Up to four packets of up to 300 symbols, 15 to 35 dB above the noise, as unsigned bytes with a DC
/// offset. The strongest clip.
fn record_packets(
    params: &NarrowbandParams,
    sample_count: usize,
    stream: &mut Stream,
) -> Result<Vec<u8>> {
    const NOISE_VARIANCE: f64 = 12.0;
    const ZERO_LEVEL: f32 = 128.4;
    let mut samples = vec![C32::ZERO; sample_count];
    stream.fill_gaussian(NOISE_VARIANCE as f32, &mut samples);
    let amplitude = (NOISE_VARIANCE * from_db(15.0 + 20.0 * stream.uniform())).sqrt() as f32;
    let max_packet_count = (sample_count as f64 / (200.0 * params.sps)).clamp(1.0, 4.0);
    let slot_length = sample_count / (1 + stream.random_index(max_packet_count as usize));
    let symbol_count = (0.6 * slot_length as f64 / params.sps).min(300.0) as usize;
    let link = NarrowbandLink::new(params, 0.0)?;
    for slot in samples.chunks_exact_mut(slot_length) {
        let packet = link.transmit(symbol_count, stream)?;
        slot[slot_length / 5..].iter_mut().zip(packet).for_each(|(z, sent)| *z += amplitude * sent);
    }
    let components = samples.iter().flat_map(|z| [z.re, z.im]);
    Ok(components.map(|value| (value + ZERO_LEVEL).round() as u8).collect())
}
