//! What `--fail-on` takes.

use crate::model::Quantity;
use std::str::FromStr;
use strum::VariantNames;

/// By how much a quantity may grow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub(super) quantity: Quantity,
    pub(super) percent: f64,
    pub(super) amount: u64,
}

impl From<Quantity> for Rule {
    fn from(quantity: Quantity) -> Self {
        Self { quantity, percent: if quantity == Quantity::Time { 10.0 } else { 0.0 }, amount: 0 }
    }
}

impl Rule {
    /// Whether growth from `base` to `new` is beyond both the tolerance and the `noise`.
    pub(super) fn is_broken(&self, base: f64, new: f64, noise: f64) -> bool {
        (new - base) * 100.0 > (base * self.percent).max(self.amount as f64 * 100.0).max(noise * 100.0)
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, tolerance) =
            text.split_once([':', '=']).map_or((text, None), |(name, rest)| (name, Some(rest.trim())));
        let name = name.trim();
        let Ok(quantity) = name.parse::<Quantity>() else {
            return Err(format!(
                "there is no rule {name:?}; the rules are {}",
                Quantity::VARIANTS.join(", ")
            ));
        };
        let Some(tolerance) = tolerance else { return Ok(quantity.into()) };
        let rule = match tolerance.strip_suffix('%') {
            Some(percent) => {
                let percent = percent
                    .trim()
                    .parse()
                    .ok()
                    .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
                percent.map(|percent| Self { quantity, percent, amount: 0 })
            }
            None if quantity == Quantity::Time => None,
            None => tolerance.parse().ok().map(|amount| Self { quantity, percent: 0.0, amount }),
        };
        let or_amount = if quantity == Quantity::Time { "" } else { ", or a whole number" };
        rule.ok_or_else(|| format!("expected a percentage, as in {quantity}:10%{or_amount}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tolerance_is_the_most_that_passes() {
        for (rule, most) in [
            ("bytes", 200.0),
            (" Launches = 3", 203.0),
            ("syncs:2.5 %", 205.0),
            ("time", 220.0),
            ("time:1%", 202.0),
        ] {
            let rule: Rule = rule.parse().unwrap();
            assert_eq!(
                [most, most + 1.0, 0.0].map(|new| rule.is_broken(200.0, new, 0.0)),
                [false, true, false]
            );
        }
        for rule in ["", "speed", "time:10", "bytes:-1%", "bytes:nan%", "launches:"] {
            assert!(rule.parse::<Rule>().is_err(), "{rule}");
        }
    }
}
