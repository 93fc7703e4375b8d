//! Pools of frames that differ, and matrices whose rows are frames.

use mimo_core::Modulation::{Qam16, Qpsk};

use super::*;

fn identify_pooled(options: Options, frames: &[Frame]) -> Vec<(Option<String>, Vec<usize>)> {
    let views: Vec<_> = frames.iter().map(Frame::view).collect();
    let answers = Identifier::new(options).unwrap().identify_pooled(&views).unwrap();
    answers.into_iter().map(|answer| (answer.modulation, answer.frames)).collect()
}

#[test]
fn a_mixed_pool_has_an_answer_for_each_modulation() {
    let random = &mut Stream::new(9, 0);
    let names = [Qpsk, Qam16, Qpsk, Qpsk, Qam16, Qpsk, Qam16];
    let sent = names.map(|name| draw_symbols(name, [1, 1, 400], random));
    let expected = [(Some("QPSK".into()), vec![0, 2, 3, 5]), (Some("16QAM".into()), vec![1, 4, 6])];
    let symbols = sent.clone().map(|frame| add_noise(frame, NOISE_VARIANCE, random));
    assert_eq!(identify_pooled(Options::symbols(), &symbols), expected);
    let captures = sent.map(|frame| transmit_bursts(&[frame], 0.05, random).0);
    assert_eq!(identify_pooled(Options::default(), &captures), expected);
}

#[test]
fn a_pool_of_inconclusive_frames_stays_one_answer() {
    let random = &mut Stream::new(10, 0);
    let draw = |_| add_noise(draw_symbols(Qam16, [1, 1, 64], random), 0.04, random);
    let frames: Vec<Frame> = (0..100).map(draw).collect();
    let expected = [(Some("16QAM".into()), (0..100).collect())];
    assert_eq!(identify_pooled(Options::symbols(), &frames), expected);
}

#[test]
fn rows_are_answered_apart_only_if_they_share_no_signal() {
    let (identifier, random) =
        (Identifier::new(Options::default()).unwrap(), &mut Stream::new(11, 0));
    let mut sent = Frame::zeros(4, 512);
    random.fill_symbols(Qpsk.constellation().points(), sent.as_mut_slice());
    let apart = [0, 1, 2, 3].map(|row| (Some(row), Some(1)));
    for (matrix, expected) in [(mix_streams(&sent, 4), &[(None, Some(4))][..]), (sent, &apart)] {
        let matrix = add_noise(matrix, NOISE_VARIANCE, random);
        let joint = identifier.identify(matrix.view()).unwrap();
        let answers = identifier.separate_unrelated_rows(matrix.view(), joint).unwrap();
        assert_eq!(answers.iter().map(|a| (a.frame, a.tx_antennas)).collect::<Vec<_>>(), expected);
    }
}
