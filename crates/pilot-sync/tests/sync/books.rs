//! Pilot books against their definitions.

use std::assert_matches;

use mimo_core::{C32, Frame, Matrix};
use pilot_sync::{Error, PilotBook};

fn assert_orthogonal(book: &PilotBook) {
    let gram = Matrix::from_frame(book.view()).gram();
    assert!(gram.plus_diagonal(-(book.length() as f64)).norm_sqr() < 1e-6, "{}", book.length());
}

#[test]
fn every_hadamard_book_is_orthogonal_and_starts_with_ones() {
    let known: Vec<_> = (1..=128).filter_map(|order| PilotBook::hadamard(order).ok()).collect();
    for book in &known {
        assert_orthogonal(book);
        assert!(book.sequence(0).iter().all(|&x| x == C32::ONE));
    }
    let lengths: Vec<_> = known.iter().map(PilotBook::length).take(14).collect();
    assert_eq!(lengths, [1, 2, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48]);
}

#[test]
fn powers_of_two_are_in_sylvesters_order() {
    let book: PilotBook = "Hadamard:32".parse().unwrap();
    let sign = |r: usize, c: usize| (-1f32).powi((r & c).count_ones() as i32).into();
    assert_eq!(book.view().to_frame(), Frame::from_fn(32, 32, sign));
}

#[test]
fn dft_books_are_orthogonal() {
    (1..20).for_each(|length| assert_orthogonal(&PilotBook::dft(length).unwrap()));
    assert!((PilotBook::dft(4).unwrap().sequence(1)[1] + C32::I).norm() < 1e-7);
}

#[test]
fn custom_book_is_normalised_and_may_be_non_orthogonal() {
    let rows = Frame::from_fn(2, 5, |r, c| C32::new(1e-9, 1e-9 * (r * c) as f32));
    let book = PilotBook::new(rows.view()).unwrap();
    assert!((book.view().mean_power() - 1.0).abs() < 1e-6);
    assert!(!book.is_orthogonal());
    assert!(PilotBook::new(PilotBook::dft(7).unwrap().view()).unwrap().is_orthogonal());
}

#[test]
fn invalid_book_error_names_the_cause() {
    let book = |rows, length, entry: fn(usize, usize) -> f32| {
        PilotBook::new(Frame::from_fn(rows, length, |r, c| entry(r, c).into()).view()).unwrap_err()
    };
    assert_eq!(book(3, 4, |r, c| (r + c) as f32), Error::DependentSequence(2));
    assert_eq!(book(2, 4, |r, _| (1 - r) as f32), Error::DependentSequence(1));
    assert_eq!(book(2, 4, |_, _| 0.0), Error::DependentSequence(0));
    assert_eq!(book(4, 2, |_, _| 1.0), Error::TooManySequences { sequences: 4, length: 2 });
    assert_eq!(book(1, 2, |_, _| f32::NAN), Error::PilotNotFinite { sequence: 0, symbol: 0 });
    assert_eq!("hadamard:6".parse::<PilotBook>(), Err(Error::NoHadamard(6)));
    assert_matches!("dft:0".parse::<PilotBook>(), Err(Error::BookSize { .. }));
    assert_matches!("dft:99999999999".parse::<PilotBook>(), Err(Error::BookSize { .. }));
    assert_matches!("walsh:8".parse::<PilotBook>(), Err(Error::UnknownBook(_)));
}
