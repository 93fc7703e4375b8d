/// The maximum number of antennas in HML, whose E-step doubles in cost with each.
pub(crate) const MAX_HML_ANTENNAS: usize = 10;
