//! `planforge serve`: a Spark Connect server, until a signal ends it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use planforge::read_text;
use planforge_connect::{Options, Server, Tls};

use crate::failure::{Failure, warn};
use crate::options::SessionOptions;

/// The variable from which Spark's own server and clients take their token.
const TOKEN_VARIABLE: &str = "SPARK_CONNECT_AUTHENTICATE_TOKEN";

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on. Any but loopback needs a token
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port, or 0 for any that is free
    #[arg(long, default_value_t = 15002)]
    port: u16,
    /// A file with the token that clients must send [default: the value of $SPARK_CONNECT_AUTHENTICATE_TOKEN]
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// Speak TLS, with this certificate chain in PEM
    #[arg(long, value_name = "PATH", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "PATH", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Close a session that has been idle for so long
    #[arg(long, value_name = "SECONDS", default_value_t = 3600, value_parser = clap::value_parser!(u64).range(1..))]
    session_timeout: u64,
    /// Stop a query whose client has been gone for so long
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    reattach_timeout: u64,
    #[command(flatten)]
    session: SessionOptions,
}

pub fn execute(arguments: &Arguments) -> Result<(), Failure> {
    arguments.session.check_remote_is_used()?;
    let token =
        arguments.token_file.as_deref().map(read_text).transpose()?.or_else(|| std::env::var(TOKEN_VARIABLE).ok());
    let tls = match arguments.tls_cert.as_ref().zip(arguments.tls_key.as_ref()) {
        Some((certificate, key)) => Some(Tls { certificate: read_text(certificate)?, key: read_text(key)? }),
        None => None,
    };
    let options = Options {
        token: token.map(|token| token.trim().to_owned()),
        tls,
        session_timeout: Duration::from_secs(arguments.session_timeout),
        reattach_timeout: Duration::from_secs(arguments.reattach_timeout),
        warn,
        set_idle: crate::allocator::set_idle,
    };
    let server = Server::bind((&arguments.host, arguments.port), arguments.session.session()?, options)?;
    // If standard error is closed, nobody is waiting for this.
    let _ = writeln!(io::stderr(), "Listening on sc://{}", server.address());
    Ok(server.run()?)
}
