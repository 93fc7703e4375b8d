use std::f64::consts::{PI, TAU};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::C64;
use crate::constellation::Constellation;
use crate::error::Error;

/// A built-in modulation. Names parse in any letter case, and as `QAM16` or `16-QAM`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
#[non_exhaustive]
pub enum Modulation {
    /// ±1.
    Bpsk,
    /// Four points on the diagonals.
    Qpsk,
    /// Eight phases, one at 1.
    Psk8,
    /// Sixteen phases, one at 1.
    Psk16,
    /// Four real levels.
    Pam4,
    /// A 4 × 4 grid.
    Qam16,
    /// A 6 × 6 grid without its corners.
    Qam32,
    /// An 8 × 8 grid.
    Qam64,
    /// A 16 × 16 grid.
    Qam256,
    /// Rings of 4 and 12, with radii near 1 : 2.85.
    Apsk16,
    /// Rings of 4, 12 and 16, with radii near 1 : 2.84 : 5.27.
    Apsk32,
    /// Eight real levels.
    Pam8,
    /// A 4 × 2 grid.
    Qam8,
    /// A 12 × 12 grid without its 2 × 2 corners.
    Qam128,
    /// A 32 × 32 grid.
    Qam1024,
}

impl Modulation {
    /// Every built-in modulation. A new one is appended, so that indices are stable.
    pub const ALL: [Self; 15] = [
        Self::Bpsk,
        Self::Qpsk,
        Self::Psk8,
        Self::Psk16,
        Self::Pam4,
        Self::Qam16,
        Self::Qam32,
        Self::Qam64,
        Self::Qam256,
        Self::Apsk16,
        Self::Apsk32,
        Self::Pam8,
        Self::Qam8,
        Self::Qam128,
        Self::Qam1024,
    ];

    /// The five candidates of the relay paper.
    pub const PAPER: [Self; 5] = [Self::Bpsk, Self::Qpsk, Self::Psk8, Self::Qam16, Self::Qam64];

    /// The name that answers and labels use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bpsk => "BPSK",
            Self::Qpsk => "QPSK",
            Self::Psk8 => "8PSK",
            Self::Psk16 => "16PSK",
            Self::Pam4 => "4PAM",
            Self::Qam16 => "16QAM",
            Self::Qam32 => "32QAM",
            Self::Qam64 => "64QAM",
            Self::Qam256 => "256QAM",
            Self::Apsk16 => "16APSK",
            Self::Apsk32 => "32APSK",
            Self::Pam8 => "8PAM",
            Self::Qam8 => "8QAM",
            Self::Qam128 => "128QAM",
            Self::Qam1024 => "1024QAM",
        }
    }

    /// The points, of unit mean power, with the variants that share the name.
    pub fn constellation(self) -> Constellation {
        let variants = match self {
            Self::Bpsk => vec![pam_points(2)],
            Self::Pam4 => vec![pam_points(4)],
            Self::Pam8 => vec![pam_points(8)],
            Self::Qpsk => vec![square_points(2)],
            Self::Qam8 => vec![grid_points(4, 2)],
            Self::Qam16 => vec![square_points(4)],
            Self::Qam64 => vec![square_points(8)],
            Self::Qam256 => vec![square_points(16)],
            Self::Qam1024 => vec![square_points(32)],
            Self::Qam32 => vec![cross_points(6)],
            Self::Qam128 => vec![cross_points(12)],
            Self::Psk8 => vec![ring_points(8, 1.0, 0.0)],
            Self::Psk16 => vec![ring_points(16, 1.0, 0.0)],
            // DVB-S2's radii change with the code rate; these span its range.
            Self::Apsk16 => [2.85, 3.15, 2.6].map(|outer| apsk16_rings(outer).concat()).to_vec(),
            Self::Apsk32 => [0.0, PI / 16.0]
                .into_iter()
                .flat_map(|phase_offset| {
                    [(2.84, 5.27), (2.72, 4.87), (2.54, 4.33)].map(|(middle, outer)| {
                        [apsk16_rings(middle).concat(), ring_points(16, outer, phase_offset)]
                            .concat()
                    })
                })
                .collect(),
        };
        Constellation::from_variants(self.name(), &variants)
    }
}

impl fmt::Display for Modulation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Modulation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let normalised = name.trim().replace(['-', '_', ' '], "").to_ascii_uppercase();
        let (family, order) =
            normalised.split_at(normalised.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let canonical = format!("{order}{family}");
        let canonical = match canonical.as_str() {
            "2PSK" | "2PAM" => "BPSK",
            "4PSK" | "4QAM" => "QPSK",
            other => other,
        };
        let modulation = Self::ALL.into_iter().find(|modulation| modulation.name() == canonical);
        modulation.ok_or_else(|| Error::UnknownModulation {
            name: name.to_owned(),
            expected: Self::ALL.map(Self::name).into(),
        })
    }
}

impl TryFrom<String> for Modulation {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl From<Modulation> for Constellation {
    fn from(modulation: Modulation) -> Self {
        modulation.constellation()
    }
}

impl From<Modulation> for &'static str {
    fn from(modulation: Modulation) -> Self {
        modulation.name()
    }
}

/// The odd integers ±1, ±3, … on the real axis.
fn pam_points(levels: i32) -> Vec<C64> {
    (0..levels).map(|i| C64::new(f64::from(2 * i + 1 - levels), 0.0)).collect()
}

fn grid_points(column_count: i32, row_count: i32) -> Vec<C64> {
    let (columns, rows) = (pam_points(column_count), pam_points(row_count));
    columns.iter().flat_map(|re| rows.iter().map(|im| C64::new(re.re, im.re))).collect()
}

fn square_points(side: i32) -> Vec<C64> {
    grid_points(side, side)
}

/// A square grid without a square of a sixth of its `side` in each corner.
fn cross_points(side: i32) -> Vec<C64> {
    let is_in_cross = |z: &C64| z.re.abs().min(z.im.abs()) < f64::from(2 * side / 3);
    square_points(side).into_iter().filter(is_in_cross).collect()
}

fn ring_points(points: i32, radius: f64, first_angle: f64) -> Vec<C64> {
    let angles = (0..points).map(|i| first_angle + TAU * f64::from(i) / f64::from(points));
    angles.map(|angle| radius * C64::new(libm::cos(angle), libm::sin(angle))).collect()
}

fn apsk16_rings(outer: f64) -> [Vec<C64>; 2] {
    [ring_points(4, 1.0, PI / 4.0), ring_points(12, outer, PI / 12.0)]
}
