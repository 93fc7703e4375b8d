//! Pilots that depart from the model: a carrier offset, another book, an echo, or fading.

use std::f64::consts::{PI, TAU};

use mimo_core::{C32, C64, Frame, Matrix, Modulation, Stream, from_db, to_c32};
use mimo_identify::{Answer, Identifier, Options, PilotBook, PilotOptions, Verdict};
use pilot_sync::{Pulse, PulseShaper};

/// The symbols of noise on each side of an oversampled burst.
const GUARD_SYMBOLS: usize = 8;

/// A Rayleigh link whose antennas send distinct random rows of `sent`, and then QPSK.
#[derive(Clone)]
struct Link {
    /// The book that the receiver assumes.
    book: PilotBook,
    sent: PilotBook,
    tx_antennas: usize,
    /// The antennas that continue after the pilots.
    payload_antennas: usize,
    rx_antennas: usize,
    payload_symbols: usize,
    samples_per_symbol: usize,
    /// In cycles per symbol.
    carrier_offset: f64,
    /// The power of a second path, one symbol late, relative to the first.
    echo_power: f64,
    /// The maximum Doppler shift of a path, in cycles per symbol.
    max_doppler: f64,
    snr_db: f64,
}

impl Link {
    fn new(book: &str, tx_antennas: usize) -> Self {
        let book: PilotBook = book.parse().unwrap();
        Self {
            sent: book.clone(),
            book,
            tx_antennas,
            payload_antennas: tx_antennas,
            rx_antennas: 4,
            payload_symbols: 256,
            samples_per_symbol: 1,
            carrier_offset: 0.0,
            echo_power: 0.0,
            max_doppler: 0.0,
            snr_db: 20.0,
        }
    }

    fn draw_symbols(&self, stream: &mut Stream) -> Matrix {
        let length = self.sent.length();
        let mut unused: Vec<usize> = (0..self.sent.sequences()).collect();
        let mut symbols = Frame::zeros(self.tx_antennas, length + self.payload_symbols);
        let qpsk = "QPSK".parse::<Modulation>().unwrap().constellation();
        for (antenna, row) in symbols.rows_mut().enumerate() {
            let sequence = unused.swap_remove(stream.random_index(unused.len()));
            row[..length].copy_from_slice(self.sent.sequence(sequence));
            if antenna < self.payload_antennas {
                stream.fill_symbols(qpsk.points(), &mut row[length..]);
            }
        }
        Matrix::from_frame(symbols.view())
    }

    fn apply_channel(&self, symbols: &Matrix, stream: &mut Stream) -> Frame {
        let (rx, tx) = (self.rx_antennas, self.tx_antennas);
        let mut draw_path = |power: f64| {
            let mut gains = Frame::zeros(rx, tx);
            stream.fill_gaussian((power / tx as f64) as f32, gains.as_mut_slice());
            Matrix::from_frame(gains.view())
        };
        let (direct, echo) = (draw_path(1.0), draw_path(self.echo_power));
        let doppler = Matrix::from_fn(rx, tx, |_, _| {
            (self.max_doppler * (TAU * stream.uniform()).cos()).into()
        });
        Frame::from_fn(rx, symbols.cols(), |r, time| {
            let receive = |t: usize| {
                let delayed = time.checked_sub(1).map_or(C64::ZERO, |index| symbols[(t, index)]);
                let rotation = C64::cis(TAU * doppler[(r, t)].re * time as f64);
                direct[(r, t)] * rotation * symbols[(t, time)] + echo[(r, t)] * delayed
            };
            to_c32((0..tx).map(receive).sum())
        })
    }

    fn shape_pulses(&self, symbols: &Frame, stream: &mut Stream) -> Frame {
        let sps = self.samples_per_symbol;
        let shaper = PulseShaper::new(Pulse::PAPER, sps as f64).unwrap();
        let mut frame =
            Frame::zeros(self.rx_antennas, (symbols.samples() + 2 * GUARD_SYMBOLS) * sps);
        let delay = GUARD_SYMBOLS as f64 + stream.uniform();
        symbols.rows().zip(frame.rows_mut()).for_each(|(row, out)| shaper.shape(row, delay, out));
        frame
    }

    fn simulate(&self, stream: &mut Stream) -> Frame {
        let mut frame = self.apply_channel(&self.draw_symbols(stream), stream);
        if self.samples_per_symbol > 1 {
            frame = self.shape_pulses(&frame, stream);
        }
        let mut noise = vec![C32::ZERO; frame.samples()];
        for row in frame.rows_mut() {
            pilot_sync::shift_carrier(row, self.carrier_offset / self.samples_per_symbol as f64);
            stream.fill_gaussian(from_db(-self.snr_db) as f32, &mut noise);
            row.iter_mut().zip(&noise).for_each(|(sample, noise)| *sample += noise);
        }
        frame
    }

    fn identify_frames(&self, frame_count: u64) -> Vec<Answer> {
        let options = Options {
            sps: Some(self.samples_per_symbol as f64),
            pilots: Some(PilotOptions::new(self.book.clone())),
            ..Options::default()
        };
        let identifier = Identifier::new(options).unwrap();
        let identify = |index| {
            identifier.identify(self.simulate(&mut Stream::new(1, index)).view()).unwrap().remove(0)
        };
        (0..frame_count).map(identify).collect()
    }
}

/// Asserts that `predicate` holds with at least `probability`, within three standard errors.
#[track_caller]
fn assert_rate(answers: &[Answer], probability: f64, predicate: impl Fn(&Answer) -> bool) {
    let trials = answers.len() as f64;
    let rate = answers.iter().filter(|answer| predicate(answer)).count() as f64 / trials;
    let tolerance = 3.0 * (probability * (1.0 - probability) / trials).sqrt();
    let counts: Vec<_> = answers.iter().map(|answer| answer.tx_antennas).collect();
    assert!(rate >= probability - tolerance, "rate {rate}, counts {counts:?}");
}

fn is_qpsk_from(answer: &Answer, tx_antennas: usize) -> bool {
    answer.tx_antennas == Some(tx_antennas) && answer.modulation.as_deref() == Some("QPSK")
}

fn is_from_payload_alone(answer: &Answer) -> bool {
    answer.warnings.iter().any(|warning| warning.contains("from the payload alone"))
}

/// Zadoff–Chu sequences of even `length`, with the roots 1 and 3.
fn build_chirps(length: usize) -> PilotBook {
    let phase = |row: usize, l: usize| -PI * ((2 * row + 1) * l * l) as f64 / length as f64;
    PilotBook::new(Frame::from_fn(2, length, |r, l| to_c32(C64::cis(phase(r, l)))).view()).unwrap()
}

#[test]
fn long_pilots_with_a_carrier_offset_are_counted() {
    let cases = [("hadamard:512", 4, 0.04), ("hadamard:256", 1, -0.05), ("hadamard:132", 2, 0.09)];
    for (book, samples_per_symbol, carrier_offset) in cases {
        let link = Link { samples_per_symbol, carrier_offset, ..Link::new(book, 3) };
        let expected_offset = carrier_offset / samples_per_symbol as f64;
        assert_rate(&link.identify_frames(6), 0.98, |answer| {
            is_qpsk_from(answer, 3)
                && !is_from_payload_alone(answer)
                && answer
                    .carrier_offset
                    .is_some_and(|offset| (offset - expected_offset).abs() < 1e-4)
        });
    }
}

#[test]
fn long_pilots_with_a_carrier_offset_need_no_payload() {
    let link = Link {
        samples_per_symbol: 4,
        carrier_offset: -0.06,
        payload_symbols: 0,
        ..Link::new("hadamard:256", 2)
    };
    assert_rate(&link.identify_frames(10), 0.98, |answer| answer.tx_antennas == Some(2));
}

#[test]
fn pilots_of_another_book_are_counted_blindly() {
    let cases = [
        ("hadamard:16", build_chirps(16), 1, 4, 1),
        ("hadamard:16", build_chirps(16), 1, 1, 1),
        ("hadamard:32", build_chirps(32), 2, 4, 4),
        ("dft:64", build_chirps(64), 2, 3, 1),
    ];
    for (book, sent, tx_antennas, rx_antennas, samples_per_symbol) in cases {
        let link = Link { sent, rx_antennas, samples_per_symbol, ..Link::new(book, tx_antennas) };
        assert_rate(&link.identify_frames(20), 0.95, |answer| {
            is_qpsk_from(answer, tx_antennas) && is_from_payload_alone(answer)
        });
    }
}

#[test]
fn pilots_within_the_span_of_a_few_sequences_do_not_add_antennas() {
    let link = Link { sent: "dft:16".parse().unwrap(), ..Link::new("hadamard:16", 2) };
    assert_rate(&link.identify_frames(30), 0.95, |answer| is_qpsk_from(answer, 2));
}

#[test]
fn payload_with_fewer_streams_overrules_the_pilots() {
    let link = Link { payload_antennas: 2, ..Link::new("hadamard:16", 3) };
    assert_rate(&link.identify_frames(20), 0.95, |answer| {
        is_qpsk_from(answer, 2) && is_from_payload_alone(answer)
    });
}

#[test]
fn matching_pilots_are_not_overruled() {
    for (tx_antennas, rx_antennas, snr_db) in
        [(2, 1, 25.0), (4, 2, 25.0), (2, 2, 15.0), (3, 4, 10.0)]
    {
        let link = Link { rx_antennas, snr_db, ..Link::new("hadamard:32", tx_antennas) };
        let answers = link.identify_frames(30);
        assert_rate(&answers, 0.995, |answer| !is_from_payload_alone(answer));
        assert_rate(&answers, 0.9, |answer| answer.tx_antennas == Some(tx_antennas));
    }
}

#[test]
fn echo_or_fading_adds_no_antennas_to_pilots_alone() {
    for (book, echo_power, max_doppler) in [
        ("hadamard:16", from_db(-15.0), 0.0),
        ("hadamard:64", from_db(-10.0), 0.0),
        ("hadamard:64", 0.0, 1e-3),
        ("dft:32", from_db(-20.0), 2e-3),
    ] {
        let link = Link {
            echo_power,
            max_doppler,
            payload_symbols: 0,
            snr_db: 25.0,
            ..Link::new(book, 2)
        };
        let answers = link.identify_frames(200);
        assert_rate(&answers, 0.95, |answer| {
            answer.verdict == Verdict::PilotsOnly && answer.tx_antennas == Some(2)
        });
        assert_rate(&answers, 0.99, |answer| {
            answer.tx_probabilities[3..].iter().sum::<f64>() < 0.9
        });
    }
}
