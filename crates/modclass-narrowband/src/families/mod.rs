//! One model for each family. Each tests its own fit, and knows no other.

pub mod am;
pub mod carrier;
pub mod css;
pub mod cw;
pub mod fit;
pub mod fm;
pub mod fsk;
pub mod ook;
pub mod pm;
pub mod second_tone;
