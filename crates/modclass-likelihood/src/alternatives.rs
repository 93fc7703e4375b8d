//! The distributions that a fitted candidate is tested against.

use std::sync::LazyLock;

use mimo_core::Modulation;

use crate::alphabet::{Alphabet, Geometry};

/// Uniform distributions on a ring, a line, a cross and a square.
pub(crate) static RING: LazyLock<Alphabet> = LazyLock::new(Alphabet::ring);
static LINE: LazyLock<Alphabet> = LazyLock::new(Alphabet::filled_line);
static CROSS: LazyLock<Alphabet> = LazyLock::new(|| Alphabet::filled_grid(24, 4));
/// In order of density, since a finer grid is slower to fit.
static SQUARES: [LazyLock<Alphabet>; 2] = [
    LazyLock::new(|| Alphabet::filled_grid(32, 0)),
    LazyLock::new(|| Alphabet::filled_grid(96, 0)),
];

/// Every variant of the built-in constellations.
pub(crate) static BUILT_IN_ALPHABETS: LazyLock<Vec<Alphabet>> = LazyLock::new(|| {
    let build_variants = |modulation: Modulation| {
        let constellation = modulation.constellation();
        constellation.variants().map(|x| Alphabet::new(modulation.name(), x)).collect::<Vec<_>>()
    };
    Modulation::ALL.into_iter().flat_map(build_variants).collect()
});

/// The d²min below which a QAM (64QAM) or a PAM (8PAM) resembles its filled outline.
const MAX_DENSE_QAM_DISTANCE_SQR: f64 = 0.1;
const MAX_DENSE_PAM_DISTANCE_SQR: f64 = 0.2;

/// The uniform distribution within the outline of a dense PAM or QAM.
pub(crate) fn get_filled_outline(alphabet: &Alphabet) -> Option<&'static Alphabet> {
    let is_denser = |other: &&Alphabet| other.points.len() > alphabet.points.len();
    let is_dense_qam = alphabet.min_distance_sqr < MAX_DENSE_QAM_DISTANCE_SQR;
    match alphabet.geometry {
        Geometry::Square(_) if is_dense_qam => SQUARES.iter().map(|x| &**x).find(is_denser),
        Geometry::Cross { .. } => Some(&*CROSS).filter(is_denser),
        _ if alphabet.is_pam() && alphabet.min_distance_sqr < MAX_DENSE_PAM_DISTANCE_SQR => {
            Some(&*LINE).filter(is_denser)
        }
        _ => None,
    }
}
