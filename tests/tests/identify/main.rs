//! `mimoscope identify`, as users run it.

mod annotations;
mod answers;
mod channels;
mod errors;
mod inputs;
mod outputs;
mod recordings;
mod streams;

use std::f64::consts::TAU;

use end_to_end::Sandbox;
use iq_io::NpyWriter;
use mimo_core::{C32, C64, Frame, Modulation, Stream, to_c32};
use pilot_sync::{Pulse, PulseShaper};
use serde_json::Value;

/// The samples per symbol, carrier offset and length of [`generate_waveform`].
const SPS: f64 = 5.0;
const OFFSET: f64 = 0.08;
const SAMPLES: usize = 8000;

fn generate_symbols(modulation: Modulation, streams: usize, count: usize) -> Frame {
    let mut sent = Frame::zeros(streams, count);
    Stream::new(1, 0).fill_symbols(modulation.constellation().points(), sent.as_mut_slice());
    sent
}

fn generate_noise(antennas: usize, samples: usize, variance: f32) -> Frame {
    let mut noise = Frame::zeros(antennas, samples);
    Stream::new(2, 0).fill_gaussian(variance, noise.as_mut_slice());
    noise
}

/// `sent` at four antennas, through a fixed and well-conditioned channel, at about 23 dB.
fn receive_frame(sent: &Frame) -> Frame {
    let noise = generate_noise(4, sent.samples(), 0.01);
    Frame::from_fn(4, sent.samples(), |antenna, n| {
        let paths = sent.rows().enumerate();
        let gain = |stream: usize| C32::cis((0.4 + 1.9 * stream as f32) * (1 + antenna) as f32);
        paths.map(|(stream, row)| gain(stream) * row[n]).sum::<C32>() + noise.row(antenna)[n]
    })
}

/// The first symbols of [`generate_symbols`] on root-raised-cosine pulses, at unit power and 24 dB.
fn generate_waveform(modulation: Modulation) -> Frame {
    let mut shaped = vec![C32::ZERO; SAMPLES];
    let sent = generate_symbols(modulation, 1, SAMPLES / SPS as usize);
    let shaper = PulseShaper::new(Pulse::with_rolloff(0.3).unwrap(), SPS).unwrap();
    shaper.shape(sent.row(0), 0.3, &mut shaped);
    let noise = generate_noise(1, SAMPLES, 0.02);
    let carrier = |n: usize| to_c32(C64::from_polar(SPS.sqrt(), TAU * OFFSET * n as f64));
    Frame::from_fn(1, SAMPLES, |_, n| shaped[n] * carrier(n) + noise.row(0)[n])
}

fn map_samples(frame: &Frame, change: impl Fn(C32) -> C32) -> Frame {
    Frame::from_fn(frame.antennas(), frame.samples(), |antenna, n| change(frame.row(antenna)[n]))
}

fn split_parts(samples: &[C32]) -> impl Iterator<Item = f32> {
    samples.iter().flat_map(|z| [z.re, z.im])
}

fn encode_cf32(samples: &[C32]) -> Vec<u8> {
    split_parts(samples).flat_map(f32::to_le_bytes).collect()
}

/// Frames of one shape as a three-dimensional array.
fn encode_npy(frames: &[&Frame]) -> Vec<u8> {
    let shape = [frames.len(), frames[0].antennas(), frames[0].samples()];
    let mut writer = NpyWriter::new(Vec::new(), &shape.map(|axis| axis as u64)).unwrap();
    frames.iter().for_each(|frame| writer.write(frame.as_slice()).unwrap());
    writer.finish().unwrap()
}

/// A directory with `qpsk.cf32`, a [`generate_waveform`].
fn with_capture() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("qpsk.cf32", encode_cf32(generate_waveform(Modulation::Qpsk).row(0)));
    sandbox
}

/// The first answer for `frame`.
fn identify_frame(frame: &Frame, options: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("a.npy", encode_npy(&[frame]));
    sandbox.json(&format!("identify --json a.npy {options}")).remove(0)
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} in: {text}");
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, tolerance: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= tolerance, "{value} for {expected}");
}
