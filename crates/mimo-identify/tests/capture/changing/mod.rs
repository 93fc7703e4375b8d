//! Signals whose modulation or count changes over time.

mod bursts;
mod live;
mod measurements;
mod pools;
mod unbroken;

use std::ops::Range;

use mimo_core::{C32, Frame, Modulation, Stream};
use mimo_dsp::{Pulse, PulseShaper, shift_carrier};
use mimo_identify::{Answer, Identifier, Options};

const SPS: usize = 4;
/// The silence before each burst and after the last, in samples.
const GAP_SAMPLES: usize = 800;
/// An Es/N0 of 25 dB for pulses of unit energy.
const NOISE_VARIANCE: f32 = 0.003_16;

/// `length` symbols on each of `streams`, as `antennas` receive them. The channel's columns are
/// orthogonal, and depend only on the number of streams.
fn draw_symbols(
    modulation: Modulation,
    [streams, antennas, length]: [usize; 3],
    random: &mut Stream,
) -> Frame {
    let mut sent = Frame::zeros(streams, length);
    random.fill_symbols(modulation.constellation().points(), sent.as_mut_slice());
    mix_streams(&sent, antennas)
}

fn mix_streams(sent: &Frame, antennas: usize) -> Frame {
    let step = std::f32::consts::TAU / antennas as f32;
    Frame::from_fn(antennas, sent.samples(), |antenna, t| {
        let gain = |stream| {
            C32::cis((step * stream as f32 + 0.3 * sent.antennas() as f32) * antenna as f32)
        };
        sent.rows().enumerate().map(|(stream, row)| gain(stream) * row[t]).sum()
    })
}

fn concatenate_frames(frames: &[Frame]) -> Frame {
    let antennas = frames[0].antennas();
    let rows = (0..antennas).flat_map(|antenna| frames.iter().flat_map(move |f| f.row(antenna)));
    Frame::new(rows.copied().collect(), antennas).unwrap()
}

fn add_noise(mut frame: Frame, variance: f32, random: &mut Stream) -> Frame {
    let mut noise = vec![C32::ZERO; frame.as_slice().len()];
    random.fill_gaussian(variance, &mut noise);
    frame.as_mut_slice().iter_mut().zip(noise).for_each(|(sample, noise)| *sample += noise);
    frame
}

/// A capture of `bursts` of symbols on root-raised-cosine pulses, and the span of each.
fn transmit_bursts(
    bursts: &[Frame],
    carrier: f64,
    random: &mut Stream,
) -> (Frame, Vec<Range<u64>>) {
    let shaper = PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), SPS as f64).unwrap();
    let (mut parts, mut spans, mut position) = (Vec::new(), Vec::new(), 0);
    for burst in bursts {
        let mut part = Frame::zeros(burst.antennas(), burst.samples() * SPS + GAP_SAMPLES);
        let delay = (GAP_SAMPLES / SPS / 2) as f64 + 0.25 + 0.5 * random.uniform();
        for (symbols, samples) in burst.rows().zip(part.rows_mut()) {
            shaper.shape(symbols, delay, samples);
            shift_carrier(samples, carrier);
        }
        let start = (position + GAP_SAMPLES / 2) as u64;
        spans.push(start..start + (burst.samples() * SPS) as u64);
        position += part.samples();
        parts.push(part);
    }
    (add_noise(concatenate_frames(&parts), NOISE_VARIANCE, random), spans)
}

fn identify(options: Options, frame: &Frame) -> Vec<Answer> {
    Identifier::new(options).unwrap().identify(frame.view()).unwrap()
}

/// Asserts that the bursts of `answers` are exactly the `expected` spans, each with its modulation
/// and count, and with edges within `tolerance` samples.
#[track_caller]
fn assert_labels(answers: &[Answer], expected: &[(Range<u64>, Modulation, usize)], tolerance: u64) {
    let mut actual: Vec<_> = (answers.iter())
        .flat_map(|answer| answer.bursts.iter().map(move |burst| (burst, answer)))
        .map(|(b, answer)| {
            (b.start..b.start + b.length, answer.modulation.as_deref(), answer.tx_antennas)
        })
        .collect();
    actual.sort_by_key(|(span, ..)| span.start);
    assert_eq!(actual.len(), expected.len(), "{actual:?}");
    for ((span, name, count), (expected_span, modulation, expected_count)) in
        actual.iter().zip(expected)
    {
        assert_eq!((*name, *count), (Some(modulation.name()), Some(*expected_count)), "{span:?}");
        let error =
            span.start.abs_diff(expected_span.start).max(span.end.abs_diff(expected_span.end));
        assert!(error <= tolerance, "{span:?} for {expected_span:?}");
    }
    for answer in answers {
        assert_eq!(answer.length, answer.bursts.iter().map(|burst| burst.length).sum::<u64>());
    }
}
