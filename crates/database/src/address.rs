//! Where a database is and who logs in, from a JDBC URL and the options beside it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use planforge_ir::{Error, Result};
use planforge_storage::Options;
use url::Url;

use crate::dialect::Dialect;
use crate::invalid;

/// It has no `Debug`, since it holds a password.
pub struct Address {
    pub dialect: Dialect,
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub encryption: Encryption,
    /// The options and the URL's parameters, which win, by their names in lower case.
    parameters: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    Off,
    /// If the server offers it.
    Preferred,
    /// With any certificate.
    Required,
    /// With a trusted certificate for the host.
    Verified,
}

impl Address {
    pub fn new(options: Options) -> Result<Address> {
        let written = options.text("url").ok_or_else(|| invalid("The format jdbc needs the option url"))?;
        let malformed = || invalid("The option url must be like jdbc:mysql://HOST:PORT/DATABASE, with one host");
        let rest = written.trim().strip_prefix("jdbc:").ok_or_else(malformed)?;
        let (dialect, usual_port) = match rest.split_once(':').ok_or_else(malformed)?.0 {
            "mysql" | "mariadb" => (Dialect::MySql, 3306),
            "postgresql" => (Dialect::Postgres, 5432),
            other => {
                let error = Error::not_implemented(format_args!("The database `{other}`"));
                return Err(error.with_help("there are drivers for mysql, mariadb and postgresql"));
            }
        };
        // To the JDBC drivers, `#` is a character like any other.
        let url = Url::parse(&rest.replace('#', "%23")).map_err(|_| malformed())?;
        let host = url.host_str().filter(|host| !host.contains(',')).ok_or_else(malformed)?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut parameters = options.0.clone();
        let login = [("user", url.username()), ("password", url.password().unwrap_or_default())];
        let pairs = url.query().into_iter().flat_map(|query| query.split('&')).filter_map(|pair| pair.split_once('='));
        let given = login.into_iter().filter(|(_, value)| !value.is_empty()).chain(pairs);
        parameters.extend(given.map(|(key, value)| (key.to_lowercase(), decoded(value))));
        Ok(Address {
            dialect,
            host: host.trim_matches(['[', ']']).to_owned(),
            port: url.port().unwrap_or(usual_port),
            database: Some(decoded(url.path().trim_start_matches('/'))).filter(|name| !name.is_empty()),
            encryption: encryption(dialect, Options(&parameters))?,
            parameters,
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        Options(&self.parameters).text(name)
    }

    /// What a driver or the server has said, as our error.
    pub fn failure(&self, class: &'static str, cause: impl std::fmt::Display) -> Error {
        Error::new(class, format!("{} at {}:{}: {cause}", self.dialect.name(), self.host, self.port))
    }
}

fn encryption(dialect: Dialect, parameters: Options) -> Result<Encryption> {
    Ok(match parameters.text("sslMode").map(|mode| mode.to_lowercase().replace('_', "-")).as_deref() {
        Some("disable" | "disabled") => Encryption::Off,
        Some("allow" | "prefer" | "preferred") => Encryption::Preferred,
        Some("require" | "required" | "trust") => Encryption::Required,
        Some("verify-ca" | "verify-full" | "verify-identity") => Encryption::Verified,
        Some(other) => return Err(invalid(format_args!("There is no sslMode `{other}`"))),
        None if parameters.flag("ssl", false)? || parameters.flag("verifyServerCertificate", false)? => {
            Encryption::Verified
        }
        None if parameters.flag("useSSL", false)? || parameters.flag("requireSSL", false)? => Encryption::Required,
        None if dialect == Dialect::MySql && !parameters.flag("useSSL", true)? => Encryption::Off,
        None => Encryption::Preferred,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(url: &str) -> Result<Address> {
        Address::new(Options(&[("url", url), ("user", "ann")].map(|(key, value)| (key.into(), value.into())).into()))
    }

    #[test]
    fn a_url_gives_the_place_and_the_login() {
        let own = address("jdbc:mariadb://[::1]/商店?password=a#b+%26&sslMode=VERIFY_IDENTITY").unwrap();
        assert_eq!((own.host.as_str(), own.port, own.database.as_deref()), ("::1", 3306, Some("商店")));
        assert_eq!([own.parameter("user"), own.parameter("password")], [Some("ann"), Some("a#b+&")]);
        assert_eq!(own.encryption, Encryption::Verified);
    }

    #[test]
    fn a_wrong_url_is_not_quoted() {
        for url in ["mysql://h?password=sesame", "jdbc:mysql://h:sesame/", "jdbc:oracle:thin:u/sesame@h", "jdbc:sesame"]
        {
            assert!(!address(url).err().unwrap().to_string().contains("sesame"), "{url}");
        }
    }
}
