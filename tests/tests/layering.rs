//! Enforces the workspace's layers and the rules that go with them.

use std::fs;
use std::path::{Path, PathBuf};

use end_to_end::repository;
use toml::Table;

const LAYERS: [&[&str]; 8] = [
    &["mimo-core", "modclass-ml"],
    &["mimo-dsp"],
    &["mimo-channel", "pilot-sync", "hos-features", "iq-io"],
    &[
        "relay-sim",
        "antenna-detect",
        "blind-sync",
        "ofdm-sync",
        "modclass-likelihood",
        "modclass-narrowband",
    ],
    &["mimo-identify", "ofdm-sim"],
    &["mimo-experiments"],
    &["mimoscope"],
    &["mimoscope-py", "xtask"],
];

/// The lowest layer at which every crate may access files.
const EXPERIMENT_LAYER: usize = 5;
/// The lowest layer that holds programs instead of libraries.
const PROGRAM_LAYER: usize = 6;

struct Crate {
    name: String,
    directory: PathBuf,
    layer: usize,
    manifest: Table,
}

fn find_layer(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&name))
}

fn read_crates() -> Vec<Crate> {
    let read = |directory: PathBuf| {
        let manifest: Table =
            fs::read_to_string(directory.join("Cargo.toml")).unwrap().parse().unwrap();
        let name = manifest["package"]["name"].as_str().unwrap().to_owned();
        let layer = find_layer(&name).unwrap_or_else(|| panic!("{name} is missing from LAYERS"));
        Crate { name, directory, layer, manifest }
    };
    list_directory(&repository("crates"))
        .into_iter()
        .chain([repository("xtask")])
        .map(read)
        .collect()
}

fn list_directory(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Each source file under `path` with its code, without comments and unit tests.
fn read_sources(path: PathBuf) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return list_directory(&path).into_iter().flat_map(read_sources).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") || path.ends_with("tests.rs") {
        return Vec::new();
    }
    let text = fs::read_to_string(&path).unwrap();
    let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
    vec![(path, lines.filter(|line| !line.trim_start().starts_with("//")).collect())]
}

fn assert_never_uses(krate: &Crate, words: &[&str]) {
    for (path, code) in read_sources(krate.directory.join("src")) {
        let found = words.iter().find(|word| code.contains(**word));
        assert_eq!(found, None, "in {}", path.display());
    }
}

#[test]
fn a_crate_depends_only_on_lower_layers() {
    for krate in read_crates() {
        for dependency in krate.manifest["dependencies"].as_table().unwrap().keys() {
            let lower = find_layer(dependency).is_none_or(|layer| layer < krate.layer);
            assert!(lower, "{} depends on {dependency}", krate.name);
        }
    }
}

#[test]
fn libraries_never_print() {
    for krate in read_crates().iter().filter(|krate| krate.layer < PROGRAM_LAYER) {
        assert_never_uses(krate, &["println!", "print!", "stdout()", "stderr()"]);
    }
}

#[test]
fn below_the_experiments_only_iq_io_touches_files() {
    for krate in
        read_crates().iter().filter(|krate| krate.layer < EXPERIMENT_LAYER && krate.name != "iq-io")
    {
        assert_never_uses(krate, &["std::fs", "File::open", "File::create"]);
    }
}

#[test]
fn every_published_crate_has_a_readme_and_licences_and_every_library_an_example() {
    for krate in read_crates().iter().filter(|krate| krate.name != "xtask") {
        let example = (krate.layer < PROGRAM_LAYER).then_some("examples");
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"].into_iter().chain(example) {
            assert!(krate.directory.join(file).exists(), "{} lacks {file}", krate.name);
        }
    }
}
