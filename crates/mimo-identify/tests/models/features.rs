use mimo_core::{C32, Frame, Modulation, Stream};
use mimo_identify::{Extractor, FeatureConfig, FeatureSet, Target};

use crate::{scale_frame, simulate_frame};

fn extract_named_features(feature_config: &FeatureConfig, frame: &Frame) -> Vec<(String, f32)> {
    let extractor = Extractor::new(feature_config).unwrap();
    extractor
        .names()
        .iter()
        .cloned()
        .cycle()
        .zip(extractor.extract_features(frame.view()).unwrap())
        .collect()
}

#[test]
fn by_default_the_statistics_depend_on_neither_scale_nor_phase() {
    let frame = simulate_frame(Modulation::Qam16, 2, 256, 0);
    for features in [FeatureSet::Paper, FeatureSet::Joint] {
        let feature_config = FeatureConfig::new(features, &Modulation::PAPER);
        let reference = extract_named_features(&feature_config, &frame);
        for gain in [1e-9, 1e9] {
            let scaled = extract_named_features(
                &feature_config,
                &scale_frame(&frame, C32::from_polar(gain, 0.7)),
            );
            // The likelihoods come last, and have tests of their own.
            let pairs =
                reference.iter().zip(scaled).take_while(|(a, _)| !a.0.starts_with("likelihood"));
            for ((name, before), (_, after)) in pairs {
                assert!((before - after).abs() < 1e-2 * before.abs().max(1.0), "{name}");
            }
        }
    }
}

#[test]
fn the_source_features_are_the_constellations_cumulants_whatever_the_noise() {
    // Three antennas receive one stream each, at 0 to 6 dB, and the fourth gives the noise level.
    let (symbols, random) = (100_000, &mut Stream::new(2, 0));
    let (mut sent, mut noise) = (Frame::zeros(4, symbols), Frame::zeros(4, symbols));
    random.fill_symbols(Modulation::Qpsk.constellation().points(), sent.as_mut_slice());
    random.fill_gaussian(1.0, noise.as_mut_slice());
    let gains = [2.0, 1.5, 1.0, 0.0];
    let frame = Frame::from_fn(4, symbols, |a, i| gains[a] * sent.row(a)[i] + noise.row(a)[i]);
    let reference = FeatureConfig::new(FeatureSet::Joint, &[Modulation::Qpsk]);
    let row = extract_named_features(&FeatureConfig { phase_dependent: true, ..reference }, &frame);
    let feature = |name: &str| row.iter().find(|column| column.0 == name).unwrap().1;
    // A little of the noise is attributed to the signal.
    for name in ["source_C40", "source_C42"] {
        assert!((-1.02..-0.93).contains(&feature(name)), "{name}: {}", feature(name));
    }
    assert!(feature("antenna_C42") > -0.6);
}

#[test]
fn silence_and_dead_antennas_have_finite_features() {
    let active = simulate_frame(Modulation::Qpsk, 1, 64, 0);
    let half_dead = Frame::from_fn(2, 64, |antenna, i| antenna as f32 * active.row(0)[i]);
    for features in [FeatureSet::Paper, FeatureSet::Joint, FeatureSet::Power] {
        for frame in [&Frame::zeros(2, 64), &half_dead] {
            for (name, value) in
                extract_named_features(&FeatureConfig::new(features, &Modulation::PAPER), frame)
            {
                assert!(value.is_finite(), "{name}");
            }
        }
    }
}

#[test]
fn feature_config_is_recovered_from_its_column_names() {
    let joint = FeatureConfig::new(FeatureSet::Joint, &[Modulation::Apsk16, Modulation::Bpsk]);
    let published = FeatureConfig { candidates: vec![], ..FeatureConfig::as_published() };
    for feature_config in
        [FeatureConfig { phase_dependent: true, ..joint.clone() }, joint, published]
    {
        let names = Extractor::new(&feature_config).unwrap().names().to_vec();
        assert_eq!(
            FeatureConfig::from_column_names(&names, Target::Modulation),
            Some(feature_config)
        );
        assert_eq!(FeatureConfig::from_column_names(&names[1..], Target::Modulation), None);
    }
}
