//! Arithmetic that cannot overflow or round, as the oracle for the library's fixed-width numbers.

use num_bigint::BigInt;

/// The pattern of an unsigned decimal number.
pub const NUMBER: &str = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)";

/// `number` times `factor` times ten to the `exponent`, if that is whole.
pub fn whole(number: &str, factor: u64, exponent: i64) -> Option<BigInt> {
    let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{integer}{fraction}").parse::<BigInt>().unwrap() * factor;
    if digits == BigInt::ZERO {
        return Some(digits);
    }
    let exponent = exponent.checked_sub(fraction.len().try_into().unwrap())?;
    // Larger powers are far outside any amount, and would only be slow.
    let power = BigInt::from(10).pow(
        exponent
            .unsigned_abs()
            .try_into()
            .ok()
            .filter(|power| *power < 20_000)?,
    );
    if exponent >= 0 {
        Some(digits * power)
    } else {
        (&digits % &power == BigInt::ZERO).then(|| digits / power)
    }
}
