//! Samples that are pushed as they arrive.

use mimo_core::Modulation::{Qam16, Qpsk};
use mimo_identify::LiveIdentifier;

use super::*;

const SAMPLE_RATE: u64 = 16_000;

/// Each answer, with the number of samples that had been pushed when it came.
fn push_in_blocks(options: Options, capture: &Frame, block_length: usize) -> Vec<(Answer, u64)> {
    let options = Options { sample_rate: Some(SAMPLE_RATE as f64), ..options };
    let mut live = LiveIdentifier::new(&Identifier::new(options).unwrap(), 1).unwrap();
    let mut answers = Vec::new();
    for start in (0..capture.samples()).step_by(block_length) {
        let pushed = live.push_samples(capture.view().window(start..start + block_length)).unwrap();
        answers.extend(pushed.into_iter().map(|answer| (answer, (start + block_length) as u64)));
    }
    let length = capture.samples() as u64;
    answers.extend(live.finish().unwrap().into_iter().map(|answer| (answer, length)));
    answers
}

#[test]
fn each_burst_is_answered_within_two_seconds_whatever_the_block_length() {
    let (names, random) = ([Qpsk, Qpsk, Qam16].repeat(10), &mut Stream::new(14, 0));
    let bursts: Vec<Frame> =
        names.iter().map(|&name| draw_symbols(name, [1, 1, 600], random)).collect();
    let (capture, spans) = transmit_bursts(&bursts, 0.05, random);
    let (answers, times): (Vec<Answer>, Vec<u64>) =
        push_in_blocks(Options::default(), &capture, 100).into_iter().unzip();
    let expected: Vec<_> =
        spans.into_iter().zip(names).map(|(span, name)| (span, name, 1)).collect();
    assert_labels(&answers, &expected, 12 * SPS as u64);
    for (answer, time) in answers.iter().zip(times) {
        assert!(time <= answer.start + answer.bursts[0].length + 2 * SAMPLE_RATE, "{time}");
    }
    let in_large_blocks = push_in_blocks(Options::default(), &capture, 50_001);
    assert!(in_large_blocks.into_iter().map(|(answer, _)| answer).eq(answers));
}

#[test]
fn an_unbroken_signal_is_answered_at_intervals_without_a_gap() {
    let random = &mut Stream::new(15, 0);
    let length = 13 * SAMPLE_RATE as usize;
    let waveform =
        transmit_bursts(&[draw_symbols(Qpsk, [1, 1, length / SPS], random)], 0.05, random).0;
    let symbols = add_noise(draw_symbols(Qpsk, [1, 1, length], random), NOISE_VARIANCE, random);
    for (options, capture) in [(Options::default(), waveform), (Options::symbols(), symbols)] {
        let answers = push_in_blocks(options, &capture, 1000);
        assert_eq!(answers.len(), 3);
        assert!(answers.iter().all(|(answer, _)| answer.modulation.as_deref() == Some("QPSK")));
        for [(earlier, _), (later, _)] in answers.array_windows() {
            assert_eq!(earlier.start + earlier.length, later.start);
        }
    }
}

#[test]
fn a_multicarrier_burst_is_found_after_windows_that_needed_no_search_for_one() {
    const SUBCARRIERS: usize = 64;
    const PREFIX: usize = 16;
    let random = &mut Stream::new(16, 0);
    let bursts: Vec<Frame> = (0..12).map(|_| draw_symbols(Qpsk, [1, 1, 600], random)).collect();
    let mut parts = vec![transmit_bursts(&bursts, 0.05, random).0];
    for _ in 0..100 {
        let mut bins = draw_symbols(Qpsk, [1, 1, SUBCARRIERS], random).into_vec();
        bins[25..40].fill(C32::ZERO);
        mimo_dsp::fft::inverse(&mut bins, SUBCARRIERS);
        let samples = bins[SUBCARRIERS - PREFIX..].iter().chain(&bins).map(|z| z / 16.0).collect();
        parts.push(add_noise(Frame::new(samples, 1).unwrap(), NOISE_VARIANCE, random));
    }
    parts.push(add_noise(Frame::zeros(1, GAP_SAMPLES), NOISE_VARIANCE, random));
    let answers = push_in_blocks(Options::default(), &concatenate_frames(&parts), 1000);
    let mut numerologies = answers.iter().filter_map(|(answer, _)| answer.ofdm);
    assert!(numerologies.any(|ofdm| (ofdm.fft_size - SUBCARRIERS as f64).abs() < 0.5));
}
