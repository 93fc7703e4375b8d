//! Errors name their cause, and no frame causes a panic.

use antenna_detect::{Detector, Error, Method, Settings};
use mimo_core::{C32, Frame, Stream};
use pilot_sync::{Assignment, BurstFinder, Layout, PilotBook, Timing};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{detector, layout};

#[test]
fn invalid_setting_error_names_the_cause() {
    let get_error_message = |layout, method, noise_var, pfa| {
        let settings = Settings { method, noise_var, pfa };
        Detector::new(layout, &Timing::Synchronous, settings).unwrap_err().to_string()
    };
    let default_layout = || layout(8, Assignment::Any, 4);
    let non_orthogonal = Frame::from_fn(2, 4, |r, c| C32::new(1.0, (r * c) as f32));
    let non_orthogonal =
        Layout::new(PilotBook::new(non_orthogonal.view()).unwrap(), Assignment::Any, None).unwrap();
    for (message, cause) in [
        (get_error_message(default_layout(), Method::Glrt, None, 0.0), "pfa"),
        (get_error_message(default_layout(), Method::Glrt, None, f64::NAN), "pfa"),
        (get_error_message(default_layout(), Method::Bayes, Some(-1.0), 0.01), "noise_var"),
        (get_error_message(default_layout(), Method::Mdl, None, 0.01), "noise_var"),
        (get_error_message(layout(2, Assignment::First, 2), Method::Glrt, None, 0.01), "noise_var"),
        (get_error_message(default_layout(), Method::GlrtGaussian, Some(1.0), 0.01), "`first`"),
        (get_error_message(layout(16, Assignment::Any, 12), Method::Hml, None, 0.01), "1 to 10"),
        (get_error_message(non_orthogonal, Method::Hml, None, 0.01), "orthogonal"),
        ("guess".parse::<Method>().unwrap_err().to_string(), "bayes, glrt"),
    ] {
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn short_and_corrupt_frames_are_errors_for_every_method() {
    let mut corrupt = Frame::zeros(2, 8);
    corrupt.row_mut(1)[5].im = f32::NAN;
    for method in Method::ALL {
        let detector = detector(layout(8, Assignment::First, 4), method, Some(1.0));
        let short = pilot_sync::Error::TooShort { samples: 7, required: 8 };
        assert_eq!(detector.count(Frame::zeros(2, 7).view()), Err(Error::Pilots(short)));
        let not_finite = mimo_core::Error::NotFinite { antenna: 1, sample: 5 };
        assert_eq!(detector.count(corrupt.view()), Err(Error::Pilots(not_finite.into())));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn any_frame_gets_a_count_or_an_error(
        method in select(&Method::ALL[..]), assignment in select(&Assignment::ALL[..]),
        length in 1usize..20, antennas in 1usize..6, samples in 0usize..120,
        sps in select(&[1.0, 1.3, 2.0, 4.0][..]), decades in -42.0..37.0f32,
        noise_var in select(&[None, Some(1.0), Some(1e-300), Some(1e300)][..]),
        zero_count in 0usize..300, seed: u64,
    ) {
        let mut frame = Frame::zeros(antennas, samples);
        Stream::new(seed, 0).fill_gaussian(1.0, frame.as_mut_slice());
        for (i, z) in frame.as_mut_slice().iter_mut().enumerate() {
            *z *= if i < zero_count { 0.0 } else { 10f32.powf(decades) };
        }
        let layout = Layout::new(PilotBook::dft(length)?, assignment, None)?;
        let burst = BurstFinder::new(&layout, sps, Some(0.3))?.find(frame.view());
        let settings = Settings { method, noise_var, ..Settings::default() };
        if let (Ok(detector), Ok(burst)) = (Detector::new(layout, &Timing::Synchronous, settings), burst) {
            prop_assert!(burst.delay_symbols.is_finite() && burst.carrier_offset.is_finite());
            if let Ok(count) = detector.count_bursts(&[burst]) {
                prop_assert!(count.antennas <= detector.layout().max_tx());
                prop_assert!(count.probabilities().iter().all(|p| (0.0..=1.0).contains(p)), "{count:?}");
            }
        }
    }
}
