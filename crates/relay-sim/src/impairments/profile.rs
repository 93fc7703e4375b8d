//! The keys `delay_profile`, `rms_delay_spread_symbols` and `symbol_rate_hz`.

use std::ops::RangeInclusive;

use mimo_channel::{DelayProfile, StandardProfile};

use super::keys::{check_dependency, check_optional};
use super::params::Impairments;
use crate::Error;

const RMS_DELAY_SPREAD_RANGE: RangeInclusive<f64> = 0.0..=1e4;
const SYMBOL_RATE_RANGE: RangeInclusive<f64> = 1.0..=1e11;
const SECONDS_PER_NANOSECOND: f64 = 1e-9;

/// The profile, with its delays in samples.
pub(super) fn create_profile(params: &Impairments, sps: f64) -> Result<DelayProfile, Error> {
    const SPREAD_KEY: &str = "rms_delay_spread_symbols";
    const RATE_KEY: &str = "symbol_rate_hz";
    let text = params.delay_profile.as_deref();
    let spread =
        check_optional(SPREAD_KEY, params.rms_delay_spread_symbols, RMS_DELAY_SPREAD_RANGE)?;
    let symbol_rate = check_optional(RATE_KEY, params.symbol_rate_hz, SYMBOL_RATE_RANGE)?;
    check_dependency(SPREAD_KEY, spread, "`delay_profile`", text)?;
    check_dependency(RATE_KEY, symbol_rate, "`delay_profile`", text)?;
    let Some(text) = text.filter(|text| !text.eq_ignore_ascii_case("flat")) else {
        return Ok(DelayProfile::flat());
    };

    let to_error = |message: String| Error::DelayProfile { value: text.to_owned(), message };
    let standard =
        StandardProfile::ALL.into_iter().find(|model| model.name().eq_ignore_ascii_case(text));
    let profile = match standard {
        Some(model) => Ok(model.profile()),
        None => DelayProfile::new(&parse_taps(text).ok_or_else(|| to_error(describe_syntax()))?),
    };
    let is_normalised = standard.is_some_and(StandardProfile::has_normalised_delays);
    let in_symbols = match (spread, symbol_rate) {
        (Some(_), Some(_)) => return Err(Error::ConflictingKeys(SPREAD_KEY, RATE_KEY)),
        (Some(spread), None) => profile.and_then(|profile| profile.with_rms_delay_spread(spread)),
        _ if is_normalised => return Err(to_error(format!("needs `{SPREAD_KEY}`"))),
        (None, Some(rate)) => {
            profile.and_then(|profile| profile.scaled(rate * SECONDS_PER_NANOSECOND))
        }
        _ if standard.is_some() => {
            return Err(to_error(format!("needs `{RATE_KEY}` or `{SPREAD_KEY}`")));
        }
        (None, None) => profile,
    };
    in_symbols.and_then(|profile| profile.scaled(sps)).map_err(|error| to_error(error.to_string()))
}

/// Parses `delay:power_db;delay:power_db;…`.
fn parse_taps(text: &str) -> Option<Vec<(f64, f64)>> {
    let parse_tap = |tap: &str| {
        let (delay, power_db) = tap.split_once(':')?;
        Some((delay.trim().parse().ok()?, power_db.trim().parse().ok()?))
    };
    text.split(';').map(parse_tap).collect()
}

fn describe_syntax() -> String {
    let names = StandardProfile::ALL.map(StandardProfile::name).join(", ");
    format!("expected flat, {names}, or `delay:power_db` pairs such as \"0:0;1.5:-6\"")
}
