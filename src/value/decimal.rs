//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;

/// `digits` times ten to the `exponent`, with no trailing zero in `digits`, so that equal numbers
/// are equal fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// Far beyond any amount, and far from overflow.
    const MAX_EXPONENT: i32 = 9999;

    fn new(mut digits: i128, mut exponent: i32) -> Option<Self> {
        if digits == 0 {
            return Some(Self {
                digits,
                exponent: 0,
            });
        }
        while digits % 10 == 0 {
            digits /= 10;
            exponent = exponent.checked_add(1)?;
        }
        (-Self::MAX_EXPONENT..=Self::MAX_EXPONENT)
            .contains(&exponent)
            .then_some(Self { digits, exponent })
    }

    /// A JSON number, also with a plus sign, leading zeros or a bare point. `None` past 38 digits.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, rest) = Self::parse_prefix(text)?;
        if rest.is_empty() {
            Some(number)
        } else {
            number.times(1, rest.strip_prefix(['e', 'E'])?.parse().ok()?)
        }
    }

    /// Reads a sign, digits and a fraction, and returns what follows them.
    pub fn parse_prefix(text: &str) -> Option<(Self, &str)> {
        fn split_digits(text: &str) -> (&str, &str) {
            text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
        }
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let fraction = fraction.trim_end_matches('0');
        let mut all = whole.bytes().chain(fraction.bytes());
        let digits = all.try_fold(0_i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add((digit - b'0').into())
        })?;
        let signed = if text.starts_with('-') {
            -digits
        } else {
            digits
        };
        Some((
            Self::new(signed, -i32::try_from(fraction.len()).ok()?)?,
            rest,
        ))
    }

    /// Multiplied by `factor` and by ten to the `exponent`.
    pub fn times(self, factor: i128, exponent: i32) -> Option<Self> {
        Self::new(
            self.digits.checked_mul(factor)?,
            self.exponent.checked_add(exponent)?,
        )
    }

    /// The number as a whole count of units of ten to the `exponent`.
    pub fn count_of(self, exponent: i32) -> Option<i128> {
        if self.digits == 0 {
            return Some(0);
        }
        self.digits
            .checked_mul(10_i128.checked_pow(u32::try_from(self.exponent - exponent).ok()?)?)
    }

    pub fn parts(self) -> (i128, i32) {
        (self.digits, self.exponent)
    }

    /// Whether `other` is at most `percent` of this number away from it. When in doubt, it is not.
    pub fn is_near(self, other: Self, percent: Self) -> bool {
        let exactly = || {
            let unit = self.exponent.min(other.exponent);
            let distance = Self::new(
                self.count_of(unit)?
                    .checked_sub(other.count_of(unit)?)?
                    .checked_abs()?,
                unit,
            )?;
            Some(distance <= percent.times(self.digits.checked_abs()?, self.exponent - 2)?)
        };
        exactly().unwrap_or(false)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let unit = self.exponent.min(other.exponent);
        match (self.count_of(unit), other.count_of(unit)) {
            (Some(a), Some(b)) => a.cmp(&b),
            // Only the one of greater magnitude can overflow, so its sign decides.
            (None, _) => self.digits.cmp(&0),
            (_, None) => 0.cmp(&other.digits),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// For people to read: it may round.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        format!("{}e{}", self.digits, self.exponent)
            .parse::<f64>()
            .unwrap_or(f64::NAN)
            .fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    fn number(text: &str) -> Decimal {
        Decimal::parse(text).expect(text)
    }

    #[test]
    fn orders_by_value() {
        let ascending = [
            "-1e90",
            "-2",
            "-1e-90",
            "0",
            "1e-90",
            "0.5",
            "9",
            "10",
            "9007199254740992",
            "9007199254740993",
            "1e90",
        ];
        for (index, a) in ascending.iter().enumerate() {
            for (other, b) in ascending.iter().enumerate() {
                assert_eq!(number(a).cmp(&number(b)), index.cmp(&other), "{a} and {b}");
            }
        }
        assert_eq!(number("1.50e2"), number("150"));
        assert_eq!(Decimal::parse("1e-2147483648"), None);
    }

    #[test]
    fn nearness_is_exact_at_the_boundary() {
        let near = |a, b, percent| number(a).is_near(number(b), number(percent));
        assert!(
            near("100", "105", "5")
                && near("100", "95", "5")
                && near("-100", "-105", "5")
                && near("0.1", "0.1001", "0.1")
        );
        assert!(
            !near("100", "105.000000000000000001", "5")
                && !near("0", "1e-9", "99")
                && !near("1", "-1", "100")
        );
        assert!(!near("1e-90", "1e90", "5"));
    }
}
