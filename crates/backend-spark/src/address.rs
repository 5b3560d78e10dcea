//! Spark Connect's connection strings, such as `sc://host:15002/;token=…;use_ssl=true`. No message shows a parameter.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use planforge_ir::{Error, Result};
use url::Url;

const DEFAULT_PORT: u16 = 15002;
const TOKEN_VARIABLE: &str = "SPARK_CONNECT_AUTHENTICATE_TOKEN";

/// Where a Spark Connect server is, and how to be let in.
#[derive(Clone)]
pub struct Address {
    host: String,
    port: u16,
    pub(crate) uses_tls: bool,
    pub(crate) user: String,
    /// The token, and the parameters that Spark gives no meaning, as headers.
    pub(crate) headers: Vec<(String, String)>,
}

pub(crate) fn invalid(fault: &str) -> Error {
    Error::new("INVALID_CONNECT_URL", format!("The remote {fault}.")).with_help("write it as sc://HOST:PORT/;token=…")
}

impl Address {
    /// As in PySpark, a token for any other host than this one implies TLS.
    pub fn parse(text: &str) -> Result<Address> {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "sc").ok_or_else(|| invalid("is no sc:// URL"))?;
        let host = url.host_str().filter(|host| !host.contains(';')).ok_or_else(|| invalid("has no host"))?.to_owned();
        let mut parameters = url.path().split(';');
        if !matches!(parameters.next(), Some("" | "/")) || url.query().is_some() || !url.username().is_empty() {
            return Err(invalid("can have only parameters after its port"));
        }
        let port = url.port().unwrap_or(DEFAULT_PORT);
        let mut address = Address { host, port, uses_tls: false, user: String::new(), headers: Vec::new() };
        let mut token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        for parameter in parameters.filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter.split_once('=').ok_or_else(|| invalid("has a parameter without a value"))?;
            let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
            match key {
                "token" => token = Some(value),
                "use_ssl" => address.uses_tls = value.eq_ignore_ascii_case("true"),
                "user_id" => address.user = value,
                "session_id" => return Err(Error::not_implemented("A remote with a session_id")),
                "user_agent" | "grpc_max_message_size" => {}
                _ => address.headers.push((key.to_lowercase(), value)),
            }
        }
        let (host, _) = address.host_and_port();
        let is_here = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        address.uses_tls |= token.is_some() && !is_here;
        address.headers.extend(token.map(|token| ("authorization".to_owned(), format!("Bearer {token}"))));
        Ok(address)
    }

    /// The host's name or address, and the port.
    pub fn host_and_port(&self) -> (&str, u16) {
        (self.host.trim_matches(['[', ']']), self.port)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_leaves_this_host_only_under_tls_and_is_never_shown() {
        let address = Address::parse("sc://spark.example/;token=a%20b;user_id=me").unwrap();
        assert!(address.uses_tls);
        assert_eq!(address.headers, [("authorization".to_owned(), "Bearer a b".to_owned())]);
        assert_eq!(format!("{address:?}"), "spark.example:15002");
        assert!(!Address::parse("sc://[::1]:7/;token=t").unwrap().uses_tls);
        for wrong in
            ["http://host/;token=secret", "sc://host/path;token=secret", "sc://host;token=secret", "sc://host/;secret"]
        {
            assert!(!Address::parse(wrong).unwrap_err().to_string().contains("secret"), "{wrong}");
        }
    }
}
