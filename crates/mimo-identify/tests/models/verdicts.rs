use std::assert_matches;
use std::sync::{Arc, LazyLock};

use mimo_core::Modulation::{Apsk16, Bpsk, Psk8, Qam16, Qpsk};
use mimo_core::{C32, Frame, Modulation, Stream};
use mimo_identify::{
    Answer, Error, Extractor, FeatureConfig, FeatureSet, Identifier, Model, Options, Verdict,
};
use modclass_ml::backends::Boosted;
use modclass_ml::{Backends, Dataset, Learner};

use crate::{scale_frame, simulate_frame};

const CLASSES: [Modulation; 3] = [Bpsk, Qpsk, Qam16];
const SYMBOLS: usize = 256;

static JOINT: LazyLock<Arc<Model>> =
    LazyLock::new(|| train_model(FeatureConfig::new(FeatureSet::Joint, &CLASSES)));

fn train_model(feature_config: FeatureConfig) -> Arc<Model> {
    let feature_config = FeatureConfig { symbols: Some((SYMBOLS, SYMBOLS)), ..feature_config };
    let (extractor, mut values, mut labels) =
        (Extractor::new(&feature_config).unwrap(), vec![], vec![]);
    for index in 0..300 {
        let frame = simulate_frame(CLASSES[index % 3], 1, SYMBOLS, 1000 + index as u64);
        values.extend(extractor.extract_features(frame.view()).unwrap());
        labels.resize(values.len() / extractor.names().len(), index % 3);
    }
    let classes = CLASSES.map(|class| class.to_string()).into();
    let data = Dataset::new(extractor.names().to_vec(), classes, values, labels).unwrap();
    Arc::new(
        Model::train(&Learner::new(&Boosted::default()), &data, Some(&feature_config)).unwrap(),
    )
}

fn build_options(model: &Arc<Model>) -> Options {
    Options { model: Some(model.clone()), ..Options::symbols() }
}

fn identify_frame(options: Options, frame: &Frame) -> Answer {
    Identifier::new(options).unwrap().identify(frame.view()).unwrap().remove(0)
}

#[test]
fn unseen_frames_of_any_scale_and_length_are_identified() {
    for (index, class) in (0..).zip(CLASSES.repeat(3)) {
        let frame = simulate_frame(class, 1, [SYMBOLS, 300, 20_000][index / 3], index as u64);
        let answer =
            identify_frame(build_options(&JOINT), &scale_frame(&frame, C32::new(3e5, 4e5)));
        assert_eq!(answer.modulation.as_deref(), Some(class.name()), "{:?}", answer.reason);
        assert!((answer.probabilities.iter().map(|p| p.1).sum::<f64>() - 1.0).abs() < 1e-9);
    }
}

#[test]
fn out_of_distribution_input_is_not_identified() {
    let mut noise = Frame::zeros(2, SYMBOLS);
    Stream::new(3, 0).fill_gaussian(1.0, noise.as_mut_slice());
    assert_eq!(identify_frame(build_options(&JOINT), &noise).verdict, Verdict::NoSignal);
    let one_antenna = Frame::new(simulate_frame(Qpsk, 1, SYMBOLS, 1).row(0).to_vec(), 1).unwrap();
    assert!(
        identify_frame(build_options(&JOINT), &one_antenna).reason.unwrap().contains("`antennas`")
    );
    for modulation in [Psk8, Apsk16] {
        let answer =
            identify_frame(build_options(&JOINT), &simulate_frame(modulation, 1, SYMBOLS, 1));
        assert_eq!((answer.verdict, answer.modulation), (Verdict::Unknown, None), "{modulation}");
        assert_eq!(answer.probabilities.len(), CLASSES.len());
    }
}

#[test]
fn scale_dependent_model_at_another_scale_is_out_of_distribution() {
    let model = train_model(FeatureConfig {
        scale_dependent: true,
        ..FeatureConfig::new(FeatureSet::Paper, &CLASSES)
    });
    let frame = simulate_frame(Qpsk, 1, SYMBOLS, 2);
    assert_eq!(identify_frame(build_options(&model), &frame).modulation.as_deref(), Some("QPSK"));
    for gain in [1e-9, 1e-2, 1e2, 1e9] {
        let reason =
            identify_frame(build_options(&model), &scale_frame(&frame, gain.into())).reason;
        assert!(reason.is_some_and(|reason| reason.contains("depend on scale")), "{gain}");
    }
}

#[test]
fn candidates_restrict_a_models_classes() {
    let with_candidates = |names: &[Modulation]| Options {
        candidates: names.iter().map(|name| name.constellation()).collect(),
        ..build_options(&JOINT)
    };
    let named =
        identify_frame(with_candidates(&[Qpsk, Qam16, Psk8]), &simulate_frame(Qpsk, 1, SYMBOLS, 3));
    assert_eq!((named.modulation.as_deref(), named.probabilities.len()), (Some("QPSK"), 2));
    let excluded =
        identify_frame(with_candidates(&[Bpsk, Qam16]), &simulate_frame(Qpsk, 1, SYMBOLS, 3));
    assert_eq!(excluded.verdict, Verdict::Unknown);
    assert_matches!(Identifier::new(with_candidates(&[Psk8])), Err(Error::BadOption { .. }));
}

#[test]
fn models_of_format_version_1_still_answer() {
    let saved: [&[u8]; 2] =
        [include_bytes!("../version-1/joint.json"), include_bytes!("../version-1/paper.json")];
    for json in saved {
        let model = Arc::new(Model::from_json(json, &Backends::default()).unwrap());
        for class in CLASSES {
            let answer =
                identify_frame(build_options(&model), &simulate_frame(class, 1, SYMBOLS, 4));
            assert_eq!(answer.modulation.as_deref(), Some(class.name()), "{:?}", answer.reason);
        }
    }
}
