//! Each transmitter is one signal, and its artifacts are none.

use blind_sync::{Band, Region, Waveform};
use mimo_core::{C32, Modulation, to_db};

use crate::scene::{Kind, QPSK, Scene, assert_linear_signals};

#[test]
fn iq_image_is_spent_but_a_transmitter_at_its_frequency_is_not() {
    let mut scene = Scene::new(20_000, 1);
    scene.add_continuous(QPSK, 10.0, 0.1, 30.0);
    let clean = scene.samples.clone();
    scene.samples.iter_mut().for_each(|z| *z += 0.3 * z.conj());
    assert_linear_signals(&scene.find_signals(&[]), &[(0.1, 10.0)]);
    scene.samples = clean;
    scene.add_continuous(QPSK, 10.0, -0.1, 19.5);
    assert_linear_signals(&scene.find_signals(&[]), &[(-0.1, 10.0), (0.1, 10.0)]);
}

#[test]
fn clipping_harmonics_are_spent() {
    for (seed, modulation, carrier) in [(2, Modulation::Bpsk, 0.11), (3, Modulation::Qpsk, -0.07)] {
        let mut scene = Scene::new(30_000, seed);
        scene.add_continuous(Kind::Shaped(modulation, 0.35), 20.0, carrier, 40.0);
        let clip = |z: &mut C32| *z = C32::new(z.re.clamp(-4.0, 4.0), z.im.clamp(-4.0, 4.0));
        scene.samples.iter_mut().for_each(clip);
        assert_linear_signals(&scene.find_signals(&[]), &[(carrier, 20.0)]);
    }
}

#[test]
fn side_lobes_are_spent_but_a_transmitter_among_them_is_not() {
    // At the second carrier, a multiple of half the rate, the side lobes resemble an I/Q image.
    for carrier in [-0.1037, -0.1] {
        let mut scene = Scene::new(40_000, 4);
        scene.add_continuous(Kind::RectangularBpsk, 40.0, carrier, 40.0);
        assert_linear_signals(&scene.find_signals(&[]), &[(carrier, 40.0)]);
        scene.add_continuous(QPSK, 50.0, carrier + 0.2, 22.0);
        assert_linear_signals(&scene.find_signals(&[]), &[(carrier, 40.0), (carrier + 0.2, 50.0)]);
    }
}

#[test]
fn adjacent_carriers_are_split() {
    for (count, spacing, rolloff) in [(3, 1.2, 0.35), (6, 1.2, 0.2), (4, 1.1, 0.1)] {
        let mut scene = Scene::new(24_000, count);
        let expected: Vec<_> =
            (0..count).map(|i| (i as f64 * spacing / 12.0 - 0.23, 12.0)).collect();
        for &(carrier, sps) in &expected {
            scene.add_continuous(Kind::Shaped(Modulation::Qpsk, rolloff), sps, carrier, 18.0);
        }
        assert_linear_signals(&scene.find_signals(&[]), &expected);
    }
}

#[test]
fn narrow_channel_beside_a_wide_one_is_found() {
    for (snr_db, rolloff) in [(30.0, 0.1), (15.0, 0.35), (15.0, 0.1)] {
        let (mut scene, kind) = (Scene::new(64_000, 5), Kind::Shaped(Modulation::Qpsk, rolloff));
        // The two bands abut.
        let carrier = (1.0 + rolloff) * (1.0 / 4.0 + 1.0 / 80.0) / 2.0;
        scene.add_continuous(kind, 4.0, 0.0, 30.0);
        scene.add_continuous(kind, 80.0, carrier, snr_db);
        assert_linear_signals(&scene.find_signals(&[]), &[(0.0, 4.0), (carrier, 80.0)]);
    }
}

#[test]
fn every_signal_of_a_crowded_band_is_found() {
    let mut scene = Scene::new(60_000, 6);
    let expected: Vec<_> = (0..110).map(|i| (f64::from(i) * 0.0087 - 0.478, 200.0)).collect();
    for &(carrier, sps) in &expected {
        scene.add_continuous(QPSK, sps, carrier, 25.0);
    }
    assert_linear_signals(&scene.find_signals(&[]), &expected);
}

#[test]
fn spectral_peaks_of_repeated_data_are_one_signal() {
    let mut scene = Scene::new(50_000, 7);
    scene.add_continuous(Kind::Fsk(0.7, 156), 4.0, 0.02, 30.0);
    let bands: Vec<Band> = scene.find_signals(&[]).iter().map(|signal| signal.band).collect();
    assert!(bands.len() == 1 && bands[0].width() > 0.2, "{bands:?}");
}

#[test]
fn separate_tones_are_separate_signals() {
    let mut scene = Scene::new(16_384, 8);
    scene.add_continuous(Kind::Tone, 1.0, 0.009, 20.0);
    scene.add_continuous(Kind::Tone, 1.0, 0.017, 22.0);
    let signals = scene.find_signals(&[]);
    let actual: Vec<_> =
        signals.iter().map(|s| (s.waveform, (1e3 * s.band.centre()).round())).collect();
    assert_eq!(actual, [(Waveform::Tone, 9.0), (Waveform::Tone, 17.0)]);
}

#[test]
fn explained_region_and_its_side_lobes_are_spent() {
    let mut scene = Scene::new(40_000, 9);
    scene.add_continuous(Kind::RectangularBpsk, 40.0, -0.2, 35.0);
    scene.add_continuous(QPSK, 10.0, 0.25, 20.0);
    let explained = [Region { span: 0..40_000, band: Band::around(-0.2, 0.05) }];
    assert_linear_signals(&scene.find_signals(&explained), &[(0.25, 10.0)]);
    assert!(scene.find_signals(&[Region { span: 0..40_000, band: Band::COMPLEX }]).is_empty());
}

#[test]
fn power_and_snr_match_those_sent() {
    for snr_db in [8.0, 25.0] {
        let mut scene = Scene::new(40_000, 10);
        scene.add_continuous(QPSK, 8.0, 0.2, snr_db);
        let signal = &scene.find_signals(&[])[0];
        // 5,000 symbols fix a power to 0.1 dB; the band edges and the noise quantile add a bias.
        assert!((to_db(signal.power() * 8.0) - snr_db).abs() < 0.7, "{}", signal.power());
        assert!((to_db(signal.snr()) - snr_db).abs() < 1.0, "{}", signal.snr());
    }
}
