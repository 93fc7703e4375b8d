//! The impairment keys in scenarios: grid axes, labels, manifests and reproducibility.

use std::convert::Infallible;

use mimo_core::Frame;
use mimo_experiments::{Grid, Scenario, ScenarioError};
use rayon::ThreadPoolBuilder;

const IMPAIRED_SCENARIO: &str = "frames = 2\nsymbols = 64\nsnr_db = 10\n[link]\n\
    delay_profile = ['flat', 'EPA', '0:0; 800:-6']\nsymbol_rate_hz = 5e6\ndoppler = [0, 0.001]\n\
    shaping_loss_bits = 0.5\nspace_time_code = ['none', 'ostbc3-3/4']\n";

fn create_grid(text: &str) -> Result<Grid, ScenarioError> {
    Grid::new(&text.parse()?)
}

fn simulate_frames(grid: &Grid, thread_count: usize) -> Vec<Frame> {
    let mut frames = Vec::new();
    let pool = ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
    let Ok(()) = pool.install(|| {
        grid.run(
            |sample| Ok::<_, Infallible>(sample.frame.to_frame()),
            |_, frame| frames.push(frame),
        )
    });
    frames
}

#[test]
fn impairment_keys_are_grid_axes_on_both_links() {
    for kind in ["direct", "relay"] {
        let grid = create_grid(&format!("{IMPAIRED_SCENARIO}kind = '{kind}'")).unwrap();
        assert_eq!(grid.varied(), ["delay_profile", "doppler", "space_time_code"]);
        let (first, last) = (&grid.points()[0], &grid.points()[11]);
        assert_eq!((first.settings.join(" "), first.tx_antennas), ("flat 0 none".to_owned(), 4));
        assert_eq!(
            (last.settings.join(" "), last.tx_antennas),
            ("0:0;800:-6 0.001 ostbc3-3/4".to_owned(), 3)
        );
        assert!(grid.points().iter().all(|point| point.shape == (4, 64)));
    }
}

#[test]
fn saved_scenario_gives_the_same_frames_on_any_thread_count() {
    for link in ["kind = 'relay'", "kind = 'direct'\nsps = 2.5"] {
        let grid = create_grid(&format!("{IMPAIRED_SCENARIO}{link}")).unwrap();
        let saved: Scenario =
            serde_json::from_str(&serde_json::to_string(grid.scenario()).unwrap()).unwrap();
        assert!(simulate_frames(&grid, 1) == simulate_frames(&Grid::new(&saved).unwrap(), 3));
    }
}

#[test]
fn saved_scenario_without_impairments_has_no_impairment_keys() {
    let grid = create_grid("").unwrap();
    let keys: Vec<_> = grid.scenario().link.keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "antennas conventions correlation correlation_phase_deg csi_error_var kind relay_snr_db relays"
    );
}

#[test]
fn invalid_impairment_errors_name_the_key() {
    for (text, expected) in [
        ("link.dopler = 0.001", "`link.dopler`"),
        ("link.doppler = 'fast'", "`link.doppler`"),
        ("link.doppler = nan", "`link.doppler`"),
        ("link.doppler = [0, 70]", "`doppler` must be from 0 to 0.5, got 70"),
        ("link.space_time_code = 'golden'", "ostbc4-1/2"),
        ("link.delay_profile = 'TDL-Z'", "TDL-Z"),
        ("link.shaping_loss_bits = 1", "`shaping_loss_bits`"),
    ] {
        let message = create_grid(text).map(drop).expect_err(text).to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn maximum_shaping_loss_is_valid_for_every_modulation() {
    let modulations = mimo_core::Modulation::ALL.to_vec();
    let scenario = Scenario { frames: 1, snr_db: vec![0.0], modulations, ..Scenario::default() };
    let grid = Grid::new(&scenario.clone().with("shaping_loss_bits", 0.99)).unwrap();
    assert_eq!(simulate_frames(&grid, 1).len(), scenario.modulations.len());
}
