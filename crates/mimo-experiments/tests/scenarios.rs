//! Scenario files, their grids, and the truth of their labels.

use std::assert_matches;
use std::convert::Infallible;

use mimo_core::Modulation;
use mimo_experiments::{Grid, Proportion, Scenario, ScenarioError};
use proptest::prelude::*;

fn grid(text: &str) -> Result<Grid, ScenarioError> {
    Grid::new(&text.parse()?)
}

/// Each frame's point, class and mean power.
fn measure_powers(text: &str) -> Vec<(usize, usize, f64)> {
    let mut rows = Vec::new();
    let Ok(()) = grid(text).unwrap().run(
        |sample| Ok::<_, Infallible>(sample.frame.mean_power()),
        |label, power| rows.push((label.point, label.class, power)),
    );
    rows
}

/// The accuracy of a nearest-neighbour classifier on received power.
fn accuracy_from_power(conventions: &str) -> Proportion {
    let mut rows = measure_powers(&format!(
        "frames = 2000\nsymbols = 64\nsnr_db = 5\nlink.conventions = '{conventions}'"
    ));
    let test = rows.split_off(rows.len() / 2);
    rows.sort_by(|a, b| a.2.total_cmp(&b.2));
    let predict = |power: f64| {
        let middle = rows.partition_point(|row| row.2 < power).clamp(50, rows.len() - 50);
        let neighbours = &rows[middle - 50..middle + 50];
        (0..5).max_by_key(|&class| neighbours.iter().filter(|row| row.1 == class).count())
    };
    test.iter().map(|&(_, class, power)| predict(power) == Some(class)).collect()
}

#[test]
fn an_empty_file_is_the_default_scenario() {
    let explicit = "seed = 1\nframes = 1000\nsymbols = 512\nsnr_db = [-5, 0, 5.0]\n\
        modulations = ['bpsk', 'QPSK', 'psk8', 'QAM16', '64-QAM']\n[link]\nkind = 'relay'\n\
        antennas = 4\nrelays = [3]\ncorrelation = 0.5\ncsi_error_var = 0.1\nrelay_snr_db = 20\n\
        conventions = 'physical'";
    assert_eq!(grid(explicit).unwrap().scenario(), grid("").unwrap().scenario());
}

#[test]
fn lists_form_a_grid() {
    let grid =
        grid("symbols = [64, 128]\n[link]\nrelays = [0, 2]\ncorrelation = [0, 0.9]").unwrap();
    assert_eq!(grid.varied(), ["correlation", "relays", "symbols"]);
    assert_eq!(grid.frames(), 2 * 2 * 2 * 3 * 5 * 1000);
    let point = &grid.points()[10];
    assert_eq!((point.settings.join(" "), point.snr_db), ("0 2 128".to_owned(), 0.0));
    assert_eq!(point.shape, (4, 128));
}

#[test]
fn errors_name_the_key() {
    for (text, key) in [
        ("snr = 3", "`snr`"),
        ("relays = 3", "[link]"),
        ("seed = -1", "`seed`"),
        ("frames = 0", "`frames`"),
        ("frames = 'many'", "`frames`"),
        ("frames = 9000000000000000000", "`frames`"),
        ("symbols = 0", "`symbols`"),
        ("symbols = 9000000000000000000", "`symbols`"),
        ("modulations = []", "`modulations`"),
        ("modulations = ['QPSK', '4qam']", "QPSK twice"),
        ("modulations = ['QPSK', 'GMSK']", "GMSK"),
        ("snr_db = [0, nan]", "`snr_db`"),
        ("snr_db = 1e9", "`snr_db`"),
        ("link = 3", "`link`"),
        ("link.kind = 'wire'", "`link.kind`"),
        ("link.kind = ['relay', 'direct']", "`link.kind`"),
        ("link.antenas = 4", "`link.antenas`"),
        ("link.antennas = [4, 2.5]", "`link.antennas`"),
        ("link.antennas = 0", "`antennas`"),
        ("link.relay_antennas = inf", "`link.relay_antennas`"),
        ("link.correlation = 1.5", "`correlation`"),
        ("link.csi_error_var = -1", "`csi_error_var`"),
        ("link.conventions = 'mine'", "`link.conventions`"),
        ("link.tx_antennas = 2", "`link.tx_antennas`"),
    ] {
        let message = grid(text).map(drop).expect_err(text).to_string();
        assert!(message.contains(key), "{text}: {message}");
    }
}

#[test]
fn a_huge_grid_is_rejected_before_it_is_built() {
    let values = format!("{:?}", (0..999).map(|i| f64::from(i) / 1000.0).collect::<Vec<_>>());
    let text =
        format!("snr_db = {values}\n[link]\ncorrelation = {values}\ncsi_error_var = {values}");
    assert_matches!(grid(&text), Err(ScenarioError::TooLarge(_)));
}

#[test]
fn every_point_of_a_large_grid_is_simulated_over_its_own_link() {
    let snrs: Vec<i32> = (-50..50).collect();
    let text =
        format!("frames = 3\nsnr_db = {snrs:?}\nlink.kind = 'direct'\nlink.tx_antennas = [1, 2]");
    let grid = grid(&text).unwrap();
    let check = |sample: mimo_experiments::Sample| {
        let noise_db = mimo_core::to_db(sample.truth.noise_covariance[(0, 0)].re);
        assert!((noise_db + sample.point.snr_db).abs() < 1e-4);
        assert_eq!(sample.truth.channel.cols(), sample.label.tx_antennas);
        Ok::<_, ()>(())
    };
    grid.run(check, |_, ()| ()).unwrap();
}

#[test]
fn an_impossible_snr_is_rejected_wherever_it_is_listed() {
    for invalid in [-500.0, 500.0, f64::NAN, -f64::NAN] {
        let scenario = Scenario { snr_db: vec![0.0, invalid, 5.0], ..Scenario::default() };
        assert!(Grid::new(&scenario).unwrap_err().to_string().contains("snr_db"));
    }
}

#[test]
fn power_alone_classifies_at_chance_under_physical_conventions() {
    let physical = accuracy_from_power("physical");
    let deviation = (0.2 * 0.8 / physical.trials as f64).sqrt();
    assert!((physical.rate() - 0.2).abs() < 4.0 * deviation, "{physical:?}");
    assert!(accuracy_from_power("paper").rate() > 0.5, "the same classifier finds a real leak");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]
    #[test]
    fn the_explicit_scenario_is_the_same_grid(
        seed: u64, relays in 0..4usize, snr_db in -30.0..30.0, modulation in 0..Modulation::ALL.len(),
    ) {
        let modulations = vec![Modulation::ALL[modulation]];
        let scenario = Scenario { seed, modulations, snr_db: vec![snr_db], ..Scenario::default() };
        let grid = Grid::new(&scenario.with("relays", [relays, 5])).unwrap();
        let read = serde_json::from_str(&serde_json::to_string(grid.scenario()).unwrap()).unwrap();
        let again = Grid::new(&read).unwrap();
        prop_assert_eq!(again.scenario(), grid.scenario());
    }
}
