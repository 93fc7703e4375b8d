//! The relay link against the paper's equations.

use mimo_core::{C64, Frame, Matrix, Modulation, Stream, from_db, to_c64, to_db};
use proptest::prelude::*;
use relay_sim::{Conventions, GroundTruth, RelayChannels, RelayLink, RelayParams};

const SYMBOL_COUNT: usize = 50_000;

fn create_configurations() -> [RelayParams; 4] {
    let defaults = RelayParams::default;
    [
        RelayParams { relays: 0, ..defaults() },
        RelayParams { antennas: 1, relay_snr_db: 3.0, ..defaults() },
        RelayParams {
            antennas: 2,
            relay_antennas: Some(3),
            destination_antennas: Some(5),
            correlation_phase_deg: 40.0,
            ..defaults()
        },
        defaults(),
    ]
}

fn draw_symbols(modulation: Modulation, streams: usize, stream: &mut Stream) -> Frame {
    let mut frame = Frame::zeros(streams, SYMBOL_COUNT);
    stream.fill_symbols(modulation.constellation().points(), frame.as_mut_slice());
    frame
}

/// y − H x.
fn compute_residual(received: &Frame, channel: &Matrix, sent: &Frame) -> Matrix {
    &Matrix::from_frame(received.view()) - &(channel * &Matrix::from_frame(sent.view()))
}

/// Checks that y − G x has the truth's covariance, whitened so that weak directions count too.
fn assert_residual_covariance(truth: &GroundTruth, sent: &Frame, received: &Frame) {
    let factor = truth.noise_covariance.cholesky().unwrap();
    let white = factor.solve_lower(compute_residual(received, &truth.channel, sent));
    let error = white.gram().scaled(1.0 / SYMBOL_COUNT as f64).plus_diagonal(-1.0);
    assert!(
        error.as_slice().iter().all(|z| z.norm() < 4.0 / (SYMBOL_COUNT as f64).sqrt()),
        "{error:?}"
    );
}

#[test]
fn equivalent_channel_matches_the_hop_by_hop_simulation() {
    for conventions in [Conventions::Physical, Conventions::Paper] {
        for params in create_configurations() {
            let link =
                RelayLink::new(&RelayParams { conventions, ..params.clone() }, 15.0).unwrap();
            let qam = Modulation::Qam16;
            let mut stream = Stream::new(1, 0);
            let sent = draw_symbols(qam, params.antennas, &mut stream);
            let channels = link.draw(&mut stream);
            let equivalent = channels.short_form();
            let hops = channels.hop_by_hop(sent.view(), &mut stream).unwrap();
            assert_residual_covariance(&equivalent, &sent, &hops.received);

            // `simulate` draws the same symbols and channels from the same stream.
            let (qam, mut frame) = (qam.constellation(), Frame::default());
            let truth =
                link.simulate(&qam, SYMBOL_COUNT, &mut Stream::new(1, 0), &mut frame).unwrap();
            assert_residual_covariance(&truth, &sent, &frame);
            let expected = equivalent.channel.scaled(conventions.symbol_gain(&qam).re);
            assert!((&truth.channel - &expected).norm_sqr() < 1e-20 * expected.norm_sqr());
        }
    }
}

#[test]
fn nodes_send_unit_power_and_each_hop_has_its_labelled_snr() {
    for params in create_configurations() {
        let link = RelayLink::new(&params, -5.0).unwrap();
        let mut stream = Stream::new(2, 0);
        let sent = draw_symbols(Modulation::Qam64, params.antennas, &mut stream);
        let channels = link.draw(&mut stream);
        let hops = channels.hop_by_hop(sent.view(), &mut stream).unwrap();
        for node in hops.from_relays.iter().chain([&hops.from_source]) {
            let power = node.view().mean_power() * node.antennas() as f64;
            assert!((power - 1.0).abs() < 4.0 / (SYMBOL_COUNT as f64).sqrt(), "{power}");
        }
        let snr_db = |received: &Frame, channel| {
            let noise = compute_residual(received, channel, &hops.from_source);
            to_db(noise.as_slice().len() as f64 / noise.norm_sqr())
        };
        assert!((snr_db(&hops.first_phase, &channels.source.to_destination) + 5.0).abs() < 0.1);
        for (input, relay) in hops.at_relays.iter().zip(&channels.relays) {
            assert!((snr_db(input, &relay.from_source) - params.relay_snr_db).abs() < 0.1);
        }
    }
}

#[test]
fn perfect_csi_at_high_snr_diagonalises_the_channel() {
    for params in create_configurations() {
        let link = RelayLink::new(&RelayParams { csi_error_var: 0.0, ..params }, 100.0).unwrap();
        let g = link.draw(&mut Stream::new(3, 0)).short_form().channel;
        let normalised = Matrix::from_fn(g.cols(), g.cols(), |r, c| g[(r, c)] / g[(0, 0)].re);
        assert!(normalised.plus_diagonal(-1.0).norm_sqr() < 1e-10);
    }
}

#[test]
fn node_matrices_match_eqs_4_and_9() {
    let params = RelayParams { csi_error_var: 0.0, relay_antennas: Some(6), ..Default::default() };
    let link = RelayLink::new(&params, 3.0).unwrap();
    let RelayChannels { source, relays, .. } = link.draw(&mut Stream::new(6, 0));
    let inverse = |gram: Matrix| gram.inverse_hermitian().unwrap();
    let rzf = |h: &Matrix| &h.adjoint() * &inverse(h.gram().plus_diagonal(4.0 / from_db(3.0)));
    assert!((&source.precoder - &rzf(&source.to_destination)).norm_sqr() < 1e-20);
    for relay in relays {
        let zf_input = (&relay.from_source * &source.precoder).adjoint();
        let expected = &(&rzf(&relay.to_destination) * &inverse(zf_input.gram())) * &zf_input;
        assert!((&relay.beamformer - &expected).norm_sqr() < 1e-16 * expected.norm_sqr());
    }
}

#[test]
fn paper_conventions_keep_the_integer_grid_and_eq_12_as_printed() {
    let is_integer = |z: C64| (z.re - z.re.round()).abs() + (z.im - z.im.round()).abs() < 1e-5;
    for name in "BPSK QPSK 4PAM 8PAM 8QAM 16QAM 32QAM 64QAM 128QAM 256QAM 1024QAM".split(' ') {
        let constellation = name.parse::<Modulation>().unwrap().constellation();
        let gain = Conventions::Paper.symbol_gain(&constellation);
        assert!(constellation.points().iter().all(|&z| is_integer(to_c64(z) * gain)), "{name}");
        assert_eq!(Conventions::Physical.symbol_gain(&constellation), C64::ONE);
    }
    let params = RelayParams { conventions: Conventions::Paper, ..Default::default() };
    let link = RelayLink::new(&params, -5.0).unwrap();
    let channels = link.draw(&mut Stream::new(4, 0));
    let (source, relay) = (&channels.source, &channels.relays[0]);
    let signal = (&(&relay.beamformer * &relay.from_source) * &source.precoder).scaled(source.gain);
    let power = signal.norm_sqr() + relay.beamformer.norm_sqr() / (4.0 * from_db(-5.0));
    assert!((relay.gain.powi(2) * power - 1.0).abs() < 1e-9);
}

#[test]
fn physical_power_does_not_depend_on_the_modulation() {
    const FRAME_COUNT: u64 = 300;
    let link = RelayLink::new(&RelayParams::default(), 10.0).unwrap();
    // A symbol of up to 256 points takes one random byte, which leaves the channel's draws unchanged.
    let constellations = Modulation::ALL.map(Modulation::constellation);
    let measure = |constellation| {
        let mut frame = Frame::default();
        let power = |index| {
            link.simulate(constellation, 512, &mut Stream::new(5, index), &mut frame).unwrap();
            frame.view().mean_power()
        };
        (0..FRAME_COUNT).map(power).sum::<f64>()
    };
    let powers: Vec<f64> =
        constellations.iter().filter(|c| c.points().len() <= 256).map(measure).collect();
    // The channels are the same, so only the variance of the symbol power remains.
    let tolerance = 5.0 / (512.0 * FRAME_COUNT as f64).sqrt();
    assert!(powers.iter().all(|power| (power / powers[0] - 1.0).abs() < tolerance), "{powers:?}");
}

#[test]
fn invalid_parameter_errors_name_the_key() {
    let defaults = RelayParams::default;
    for (name, params) in [
        ("`antennas`", RelayParams { antennas: 0, ..defaults() }),
        ("`relay_antennas`", RelayParams { relay_antennas: Some(3), ..defaults() }),
        ("`destination_antennas`", RelayParams { destination_antennas: Some(99), ..defaults() }),
        ("`relays`", RelayParams { relays: usize::MAX, ..defaults() }),
        ("`correlation`", RelayParams { correlation: 1.0, ..defaults() }),
        ("`csi_error_var`", RelayParams { csi_error_var: -0.1, ..defaults() }),
        ("`relay_snr_db`", RelayParams { relay_snr_db: f64::NAN, ..defaults() }),
    ] {
        assert!(RelayLink::new(&params, 0.0).unwrap_err().to_string().contains(name));
    }
    let link = RelayLink::new(&defaults(), 0.0).unwrap();
    assert!(link.frame_shape(0).is_err() && link.frame_shape(usize::MAX).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_valid_link_gives_finite_frames(
        antennas in 1usize..17, extra_antennas in 0usize..3, relays in 0usize..4, nines in 0i32..7, paper: bool,
        snr_db in -120f64..=120.0, relay_snr_db in -120f64..=120.0, error_decades in -30i32..7, seed: u64,
    ) {
        let params = RelayParams {
            antennas,
            destination_antennas: Some(antennas + extra_antennas),
            relays,
            correlation: (1.0 - 10f64.powi(-nines)).min(0.999_999),
            csi_error_var: 10f64.powi(error_decades),
            relay_snr_db,
            conventions: if paper { Conventions::Paper } else { Conventions::Physical },
            ..Default::default()
        };
        let (link, mut frame) = (RelayLink::new(&params, snr_db)?, Frame::default());
        link.simulate(&Modulation::Qam64.constellation(), 9, &mut Stream::new(seed, 0), &mut frame)?;
        prop_assert_eq!((frame.antennas(), frame.samples()), link.frame_shape(9)?);
        prop_assert!(frame.view().check_finite().is_ok());
    }
}
