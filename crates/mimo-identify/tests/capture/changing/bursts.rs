//! Bursts that differ from their neighbours.

use mimo_core::Modulation::{Bpsk, Psk8, Qam16, Qam64, Qpsk};
use mimo_identify::{PilotBook, PilotOptions, Verdict};

use super::*;

/// A burst's edge is found to within a few symbols.
const EDGE_TOLERANCE: u64 = 12 * SPS as u64;

/// Identifies bursts of (modulation, streams, symbols), and expects each to have its own label.
#[track_caller]
fn check_bursts(labels: &[(Modulation, usize, usize)], antennas: usize) -> Vec<Answer> {
    let random = &mut Stream::new(1, labels.len() as u64);
    let draw =
        |&(name, streams, length): &_| draw_symbols(name, [streams, antennas, length], random);
    let bursts: Vec<Frame> = labels.iter().map(draw).collect();
    let (capture, spans) = transmit_bursts(&bursts, 0.05, random);
    let answers = identify(Options::default(), &capture);
    let expected: Vec<_> =
        spans.into_iter().zip(labels).map(|(span, l)| (span, l.0, l.1)).collect();
    assert_labels(&answers, &expected, EDGE_TOLERANCE);
    answers
}

#[test]
fn neighbouring_transmitters_keep_their_own_names_and_snrs() {
    const SAMPLES_PER_SYMBOL: usize = 20;
    const SYMBOL_COUNT: usize = 800;
    let sent = [
        (Qpsk, 1.0),
        (Qpsk, 0.7),
        (Bpsk, 1.0),
        (Qam16, 1.0),
        (Psk8, 1.0),
        (Qam16, 1.4),
        (Qam64, 1.4),
    ];
    let shaper =
        PulseShaper::new(Pulse::with_rolloff(0.35).unwrap(), SAMPLES_PER_SYMBOL as f64).unwrap();
    let random = &mut Stream::new(17, 0);
    let mut capture =
        add_noise(Frame::zeros(1, SYMBOL_COUNT * SAMPLES_PER_SYMBOL), NOISE_VARIANCE, random);
    let mut waveform = vec![C32::ZERO; capture.samples()];
    for (index, (modulation, gain)) in sent.into_iter().enumerate() {
        let symbols = draw_symbols(modulation, [1, 1, SYMBOL_COUNT], random);
        shaper.shape(symbols.row(0), random.uniform(), &mut waveform);
        shift_carrier(&mut waveform, 0.12 * index as f64 - 0.4);
        capture
            .as_mut_slice()
            .iter_mut()
            .zip(&waveform)
            .for_each(|(sum, z)| *sum += z * gain as f32);
    }
    let identifier = Identifier::new(Options::default()).unwrap();
    let mut answers = identifier.identify_source(&capture.view(), &|_| ()).unwrap();
    assert_eq!(answers, identifier.identify_capture(&capture.view(), &|_| ()).unwrap().answers);
    answers.sort_by(|a, b| a.carrier_offset.partial_cmp(&b.carrier_offset).unwrap());
    assert_eq!(answers.len(), sent.len());
    for (answer, (modulation, gain)) in answers.iter().zip(sent) {
        assert_eq!(answer.modulation.as_deref(), Some(modulation.name()));
        // The estimate has a standard error of 0.2 dB, and synchronisation loses up to 1 dB.
        let error_db = answer.snr_db.unwrap() - 25.0 - mimo_core::to_db(gain * gain);
        assert!(error_db.abs() < 1.6, "{modulation}: {error_db} dB");
    }
}

#[test]
fn alternating_bursts_each_get_their_modulation() {
    assert_eq!(check_bursts(&[(Qpsk, 1, 500), (Qam16, 1, 500)].repeat(50), 1).len(), 2);
}

#[test]
fn one_different_burst_among_many_is_found() {
    let mut labels = [(Qpsk, 1, 500); 100];
    labels[77].0 = Qam16;
    assert_eq!(check_bursts(&labels, 1).len(), 2);
}

#[test]
fn short_acknowledgements_do_not_outvote_data() {
    let answers = check_bursts(&[(Qam16, 1, 3000), (Qpsk, 1, 100), (Qpsk, 1, 100)], 1);
    assert_eq!(answers[0].modulation.as_deref(), Some("16QAM"));
}

#[test]
fn training_on_one_antenna_does_not_lower_the_count_of_the_data() {
    let answers = check_bursts(&[(Qpsk, 1, 128), (Qpsk, 1, 128), (Qpsk, 2, 1000)], 2);
    assert_eq!(answers[0].tx_antennas, Some(2));
}

#[test]
fn radios_that_take_turns_keep_their_counts() {
    assert_eq!(check_bursts(&[(Qpsk, 2, 400), (Qpsk, 1, 400)].repeat(3), 4).len(), 2);
}

#[test]
fn a_gaussian_burst_does_not_take_the_name_of_its_neighbours() {
    let random = &mut Stream::new(2, 0);
    let mut bursts: Vec<Frame> = (0..5).map(|_| draw_symbols(Qpsk, [1, 1, 1000], random)).collect();
    random.fill_gaussian(1.0, bursts[2].as_mut_slice());
    let (capture, spans) = transmit_bursts(&bursts, 0.05, random);
    let mut answers = identify(Options::default(), &capture);
    let others: Vec<_> = answers.extract_if(.., |a| a.verdict != Verdict::Identified).collect();
    let expected = [0, 1, 3, 4].map(|index| (spans[index].clone(), Qpsk, 1));
    assert_labels(&answers, &expected, EDGE_TOLERANCE);
    assert_eq!(others.iter().map(|answer| answer.bursts.len()).collect::<Vec<_>>(), [1]);
}

#[test]
fn every_burst_with_pilots_is_answered() {
    let (book, random) = (PilotBook::hadamard(16).unwrap(), &mut Stream::new(3, 0));
    let labels = [(Qpsk, 1), (Qam16, 2), (Bpsk, 3), (Qpsk, 1)];
    let bursts = labels.map(|(modulation, streams)| {
        let pilots = Frame::from_fn(streams, 16, |stream, t| {
            C32::from(if ((stream + 5) & t).count_ones() % 2 == 0 { 1.0 } else { -1.0 })
        });
        concatenate_frames(&[
            mix_streams(&pilots, 4),
            draw_symbols(modulation, [streams, 4, 256], random),
        ])
    });
    let (capture, spans) = transmit_bursts(&bursts, 0.0, random);
    let mut expected: Vec<_> = spans.into_iter().zip(labels).map(|(s, l)| (s, l.0, l.1)).collect();
    let pilots = Some(PilotOptions::new(book));
    let options = Options { sps: Some(SPS as f64), pilots, ..Options::default() };
    let answers = identify(options.clone(), &capture);
    assert_labels(&answers, &expected, EDGE_TOLERANCE);
    assert_eq!(answers.len(), 3);

    let parts: Vec<Frame> =
        bursts.into_iter().flat_map(|burst| [burst, Frame::zeros(4, 101)]).collect();
    let symbols = add_noise(concatenate_frames(&parts), NOISE_VARIANCE, random);
    (0..).zip(&mut expected).for_each(|(i, (span, ..))| *span = 373 * i..373 * i + 272);
    assert_labels(&identify(Options { sps: Some(1.0), ..options }, &symbols), &expected, 2);
}
