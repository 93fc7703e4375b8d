//! Raw captures, from generated waveforms to answers.

mod ambiguities;
mod cases;
mod changing;
mod faults;
mod scenarios;
mod waveforms;

use mimo_core::Stream;
use mimo_identify::{Identifier, Options};
use rayon::prelude::*;

use scenarios::{FAMILIES, Family, Outcome};

/// How many of `count` captures were right, missed and wrong.
fn count_outcomes(family: Family, seed: u64, count: usize) -> [usize; 3] {
    let identifier = Identifier::new(Options::default()).unwrap();
    let outcome = |index: usize| {
        let scenario = family(index, &mut Stream::new(seed, index as u64));
        scenario.score_answers(&identifier.identify(scenario.frame.view()).unwrap())
    };
    let outcomes: Vec<Outcome> = (0..count).into_par_iter().map(outcome).collect();
    [Outcome::Right, Outcome::Missed, Outcome::Wrong]
        .map(|kind| outcomes.iter().filter(|&&outcome| outcome == kind).count())
}

#[test]
fn identify_on_each_scenario_family_meets_accuracy_bound() {
    // At 97% right, five or more of 22 fail once in 2,000 draws, and 22 cover every kind.
    let mut total = [0; 3];
    for (seed, (name, family)) in (1..).zip(FAMILIES) {
        let counts = count_outcomes(family, seed, 22);
        assert!(counts[0] >= 18, "{name}: {counts:?}");
        total.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    let [right, missed, wrong] = total;
    assert!(100 * right >= 97 * (right + missed + wrong) && 100 * wrong <= right, "{total:?}");
}

#[test]
#[ignore = "prints the table of docs/captures.md, in a few minutes"]
fn accuracy_table() {
    for (seed, (name, family)) in (1000..).zip(FAMILIES) {
        let [right, missed, wrong] =
            count_outcomes(family, seed, 220).map(|count| count as f64 / 2.2);
        println!("| {name} | {right:.1} | {missed:.1} | {wrong:.1} |");
    }
}

#[test]
fn bpsk_streams_that_cancel_on_one_antenna_are_not_on_off_keying() {
    let identifier = Identifier::new(Options::default()).unwrap();
    let (_, family) = FAMILIES.into_iter().find(|(name, _)| *name == "2 × 4 antennas").unwrap();
    for index in 0..220 {
        let scenario = family(index, &mut Stream::new(1015, index as u64));
        if scenario.config.kind.linear_name() == Some("BPSK") {
            let answers = identifier.identify(scenario.frame.view()).unwrap();
            assert_eq!(scenario.score_answers(&answers), Outcome::Right, "capture {index}");
        }
    }
}

#[test]
fn linear_modulation_with_a_spur_and_impulses_gets_no_narrowband_name() {
    let identifier = Identifier::new(Options::default()).unwrap();
    let (_, family) = FAMILIES.into_iter().find(|(name, _)| name.contains("spur")).unwrap();
    // Here impulses imitate the in-phase sidebands of AM, or their clicks the symbols of FSK.
    for index in [16, 26, 35, 116, 132, 134, 139, 142, 204] {
        let scenario = family(index, &mut Stream::new(1010, index as u64));
        let answers = identifier.identify(scenario.frame.view()).unwrap();
        assert_eq!(scenario.score_answers(&answers), Outcome::Right, "capture {index}");
    }
}
