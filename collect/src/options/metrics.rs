//! The value of `--metrics`.

use super::spec::{Kind, Value};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetricsTarget {
    Address {
        host: String,
        port: u16,
    },
    /// Its name may have the placeholders of a trace's.
    File(OsString),
}

impl Value for MetricsTarget {
    const KIND: Kind = Kind::Checked(|text| Self::parse(text.as_ref()).map(|_| text.into()));

    fn parse(text: &OsStr) -> Result<Self, String> {
        let text = text.as_bytes().trim_ascii();
        if text.ends_with(b".prom") {
            return Ok(Self::File(OsStr::from_bytes(text).into()));
        }
        let text = String::from_utf8_lossy(text);
        let address = text.trim_start_matches("http://").trim_end_matches("/metrics").trim_end_matches('/');
        let (host, port) = address.rsplit_once(':').unwrap_or(("", address));
        let port = port
            .parse()
            .map_err(|_| "expected a port such as 9400, HOST:PORT, or a file that ends in .prom")?;
        let host = if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
        Ok(Self::Address { host: host.into(), port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_on_loopback_unless_it_names_a_host() {
        let parse = |text: &str| MetricsTarget::parse(text.as_ref());
        for (text, host) in [
            ("9400", "127.0.0.1"),
            (" :9400\r", "127.0.0.1"),
            ("0.0.0.0:9400", "0.0.0.0"),
            ("[::1]:9400", "::1"),
            ("http://localhost:9400/metrics", "localhost"),
        ] {
            assert_eq!(parse(text), Ok(MetricsTarget::Address { host: host.into(), port: 9400 }));
        }
        assert_eq!(parse("a:1.prom"), Ok(MetricsTarget::File("a:1.prom".into())));
        assert!(["", "65536", "train.py", "localhost"].iter().all(|text| parse(text).is_err()));
    }
}
