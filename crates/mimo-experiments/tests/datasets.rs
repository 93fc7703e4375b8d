//! Datasets match their labels, and earlier formats still open.

use std::fs;
use std::path::Path;

use mimo_core::{C64, Frame, FrameView, to_c64, to_db};
use mimo_experiments::{Dataset, Error, Format, Grid, Job, Run, Task};
use tempfile::TempDir;

fn write_dataset(scenario: &str, format: Format) -> TempDir {
    let dir = TempDir::new().unwrap();
    let job = Job { scenario: scenario.parse().unwrap(), task: Task::Dataset { format } };
    Run::start(dir.path(), &job, None).unwrap().complete(|_| ()).unwrap();
    dir
}

fn measure<T: Send>(dataset: &Dataset, each: impl Fn(FrameView) -> T + Sync) -> Vec<T> {
    let mut results = Vec::new();
    dataset.run(|frame| Ok::<_, Error>(each(frame)), |_, result| results.push(result)).unwrap();
    results
}

fn frames(dir: &Path) -> Vec<Frame> {
    measure(&Dataset::open(dir).unwrap(), |frame| frame.to_frame())
}

/// The measured SNR minus its label, for each label, given each frame's signal and noise power.
fn measure_snr_errors(scenario: &str, powers: impl Fn(FrameView) -> (f64, f64) + Sync) -> Vec<f64> {
    let dir = write_dataset(scenario, Format::Npy);
    let dataset = Dataset::open(dir.path()).unwrap();
    let rows: Vec<_> = dataset.labels().iter().zip(measure(&dataset, powers)).collect();
    let error = |group: &[(&mimo_experiments::FrameLabel, (f64, f64))]| {
        let (signal, noise) =
            group.iter().fold((0.0, 0.0), |sum, (_, p)| (sum.0 + p.0, sum.1 + p.1));
        to_db(signal / noise) - group[0].0.snr_db.unwrap()
    };
    rows.chunk_by(|a, b| a.0.snr_db == b.0.snr_db).map(error).collect()
}

#[test]
fn the_direct_link_has_the_snr_of_its_label() {
    // The first two Hadamard sequences repeat every two symbols, so y[t] − y[t + 2] is pure noise.
    let scenario = "frames = 2000\nsymbols = 32\nsnr_db = [-3, 10, 30]\n[link]\nkind = 'direct'\n\
        tx_antennas = 2\npilots = 'hadamard:32'\nassignment = 'first'";
    let errors = measure_snr_errors(scenario, |frame| {
        let difference = |antenna, t| frame.row(antenna)[t] - frame.row(antenna)[t + 2];
        let noise = Frame::from_fn(4, 30, difference).view().mean_power() / 2.0;
        (frame.window(32..64).mean_power() - noise, noise)
    });
    // 80,000 channel gains a point leave a deviation of about 0.02 dB.
    assert!(errors.len() == 3 && errors.iter().all(|error| error.abs() < 0.1), "{errors:?}");
}

#[test]
fn the_relay_link_has_the_snr_of_its_label_in_each_of_two_phases() {
    // One stream spans one dimension of the destination's two; the other holds only noise.
    let scenario = "frames = 3000\nsymbols = 200\nsnr_db = [10, 25]\n[link]\nantennas = 1\n\
        destination_antennas = 2\nrelays = 0\ncorrelation = 0";
    let errors = measure_snr_errors(scenario, |frame| {
        let [first, second] = [0, 1].map(|row| FrameView::single(frame.row(row)).mean_power());
        let products = frame.row(0).iter().zip(frame.row(1)).map(|(&a, b)| to_c64(a * b.conj()));
        let spread = ((first - second) / 2.0).hypot(products.sum::<C64>().norm() / 200.0);
        // Fitting the stream's direction takes one of the noise's 200 degrees of freedom.
        let noise = ((first + second) / 2.0 - spread) * 200.0 / 199.0;
        ((first + second) / 2.0 - noise, noise / 2.0)
    });
    assert!(errors.len() == 2 && errors.iter().all(|error| error.abs() < 0.1), "{errors:?}");
}

#[test]
fn a_relayed_frame_has_the_received_snr_of_its_label() {
    let scenario = "frames = 2\nsymbols = 50000\nsnr_db = 0";
    let dir = write_dataset(scenario, Format::Npy);
    let mut noise = Vec::new();
    let noise_power =
        |s: mimo_experiments::Sample| Ok::<_, ()>(s.truth.noise_covariance.trace().re / 4.0);
    Grid::new(&scenario.parse().unwrap()).unwrap().run(noise_power, |_, p| noise.push(p)).unwrap();
    let labels = fs::read_to_string(dir.path().join("labels.csv")).unwrap();
    for ((row, frame), noise) in labels.lines().skip(1).zip(frames(dir.path())).zip(noise) {
        let label: f64 = row.split(',').nth(4).unwrap().parse().unwrap();
        let measured = to_db(frame.view().mean_power() / noise - 1.0);
        assert!((measured - label).abs() < 0.1, "{measured} dB in {row}");
    }
}

#[test]
fn both_formats_hold_the_frames_and_labels_of_the_grid() {
    let scenario = "frames = 9\nsymbols = 33\nlink.kind = 'direct'\nlink.tx_antennas = [1, 3]";
    let grid = Grid::new(&scenario.parse().unwrap()).unwrap();
    let mut simulated = Vec::new();
    grid.run(|s| Ok::<_, ()>(s.frame.to_frame()), |_, frame| simulated.push(frame)).unwrap();
    for format in [Format::Npy, Format::Sigmf] {
        let dir = write_dataset(scenario, format);
        assert!(frames(dir.path()) == simulated);
        for (row, label) in Dataset::open(dir.path()).unwrap().labels().iter().zip(grid.labels()) {
            assert_eq!(row.modulation, label.modulation.name());
            assert_eq!(row.tx_antennas, Some(label.tx_antennas));
            assert_eq!(row.snr_db, Some(grid.points()[label.point].snr_db));
        }
    }
}

#[test]
fn no_frame_repeats_within_a_seed_or_between_seeds() {
    let first_samples = |seed| {
        let dir = write_dataset(&format!("seed = {seed}\nframes = 50\nsymbols = 8"), Format::Npy);
        frames(dir.path()).iter().map(|frame| frame.row(0)[0].to_string()).collect::<Vec<_>>()
    };
    let distinct: std::collections::HashSet<_> =
        [1, 2].into_iter().flat_map(first_samples).collect();
    assert_eq!(distinct.len(), 2 * 50 * 5 * 3);
}

#[test]
fn a_dataset_of_format_version_1_opens() {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1");
    let dataset = Dataset::open(&dir).unwrap();
    assert_eq!(dataset.shape(), (2, 8));
    assert_eq!(dataset.labels()[1].modulation, "16QAM");
    assert_eq!(Grid::new(dataset.scenario().unwrap()).unwrap().frames(), 2);
    assert!(frames(&dir).iter().all(|frame| frame.view().mean_power() > 0.0));
}

#[test]
fn newer_corrupt_and_unfinished_datasets_name_their_error() {
    let open_error = |name: &str, edit: fn(Vec<u8>) -> Vec<u8>| {
        let dir = write_dataset("frames = 2\nsymbols = 8", Format::Npy);
        let path = dir.path().join(name);
        fs::write(&path, edit(fs::read(&path).unwrap())).unwrap();
        Dataset::open(dir.path()).map(drop).unwrap_err().to_string()
    };
    assert!(
        open_error("manifest.json", |_| br#"{"format_version": 2}"#.to_vec()).contains("newer")
    );
    assert!(
        open_error("manifest.json", |text| text[..99].to_vec())
            .contains("manifest.json is corrupt")
    );
    assert!(open_error("iq.npy", |bytes| bytes[..999].to_vec()).contains("iq.npy is corrupt"));
    assert!(
        open_error("labels.csv", |text| text.to_ascii_lowercase())
            .contains("labels.csv is corrupt")
    );

    let dir = TempDir::new().unwrap();
    let job = Job {
        scenario: "frames = 2".parse().unwrap(),
        task: Task::Dataset { format: Format::Npy },
    };
    Run::start(dir.path(), &job, Some(2)).unwrap().work(0, |_| ()).unwrap();
    assert!(Dataset::open(dir.path()).map(drop).unwrap_err().to_string().contains("unfinished"));
}

#[test]
fn user_directory_needs_only_samples_and_modulations() {
    let dir = write_dataset(
        "frames = 1\nsymbols = 8\nsnr_db = 0\nmodulations = ['BPSK', 'QPSK']",
        Format::Npy,
    );
    let labels = dir.path().join("labels.csv");
    fs::remove_file(dir.path().join("manifest.json")).unwrap();
    fs::write(&labels, "\u{feff}modulation,note\r\nmine,a\r\n\r\n\"x, y\",b\r\n").unwrap();
    let dataset = Dataset::open(dir.path()).unwrap();
    assert_eq!((dataset.labels()[1].modulation.as_str(), dataset.scenario()), ("x, y", None));
    fs::write(&labels, "modulation\nmine\n").unwrap();
    assert!(Dataset::open(dir.path()).map(drop).unwrap_err().to_string().contains("1 rows for 2"));
}
