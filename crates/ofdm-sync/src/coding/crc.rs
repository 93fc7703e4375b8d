//! Cyclic redundancy checks over single bits.

/// A CRC of up to 32 bits, computed by a shift register with no reflection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crc {
    width: u32,
    /// The generator without its leading term.
    polynomial: u32,
    initial_value: u32,
    output_mask: u32,
}

impl Crc {
    /// x⁸ + x² + x + 1, preset to ones and complemented (IEEE 802.11, 19.3.9.4.4).
    pub const WIFI_SIG: Self =
        Self { width: 8, polynomial: 0x07, initial_value: 0xff, output_mask: 0xff };
    /// x¹⁶ + x¹² + x⁵ + 1 (3GPP TS 36.212, 5.1.1).
    pub const LTE_16: Self =
        Self { width: 16, polynomial: 0x1021, initial_value: 0, output_mask: 0 };

    /// The parity bits of `bits`. The most significant is transmitted first.
    pub fn compute(&self, bits: &[u8]) -> u32 {
        let register = bits.iter().fold(self.initial_value, |register, &bit| {
            let feedback = ((register >> (self.width - 1)) ^ u32::from(bit)) & 1;
            (register << 1) ^ (feedback * self.polynomial)
        });
        (register ^ self.output_mask) & (u32::MAX >> (32 - self.width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lte_crc_matches_the_xmodem_check_value() {
        let to_bits = |byte: u8| (0..8).rev().map(move |shift| (byte >> shift) & 1);
        let bits: Vec<u8> = b"123456789".iter().copied().flat_map(to_bits).collect();
        assert_eq!(Crc::LTE_16.compute(&bits), 0x31c3);
    }

    #[test]
    fn wifi_crc_matches_the_example_of_the_standard() {
        let bits = b"1111000100100110000000001110000000".map(|digit| digit - b'0');
        assert_eq!(Crc::WIFI_SIG.compute(&bits), 0b1010_1000);
    }
}
