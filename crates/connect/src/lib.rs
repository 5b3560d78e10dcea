//! A Spark Connect server. It turns a client's plans into the unresolved plan that SQL has, and runs them in a session of
//! that client's own.

mod analysis;
mod artifacts;
mod catalog;
mod commands;
mod execution;
mod failure;
mod frames;
mod ml;
mod operation;
mod schema;
mod service;
mod sessions;
mod settings;
mod show;
mod state;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use planforge::{Error, Host, Result, Session};
use planforge_connect_proto::codec::STACK_BYTES;
use planforge_connect_proto::spark_connect_service_server::SparkConnectServiceServer;
use subtle::ConstantTimeEq;
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic::{Request, Status};

use crate::service::Service;
use crate::sessions::Sessions;

/// The largest request, which is also the stock client's limit.
const MAX_MESSAGE_BYTES: usize = 128 << 20;
/// How often idle sessions and abandoned queries are looked for.
const SWEEP: Duration = Duration::from_millis(500);
/// How long work and clients have to stop once a signal has come.
const GRACE: Duration = Duration::from_secs(5);
/// After so long a silence, the system asks whether a client's host is still there.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// How a server is set up. It has no `Debug`, since it holds secrets.
pub struct Options {
    /// What each request must bring, if anything.
    pub token: Option<String>,
    /// Without it, connections are not encrypted.
    pub tls: Option<Tls>,
    /// How long a session may be idle.
    pub session_timeout: Duration,
    /// How long a query waits for a client that has lost its connection.
    pub reattach_timeout: Duration,
    /// Takes what the optimizer and the readers have to say.
    pub warn: fn(&[String]),
    /// Is told twice a second whether all clients have been quiet, so that it can give memory back.
    pub set_idle: fn(bool),
}

/// A certificate chain and its private key, in PEM.
pub struct Tls {
    /// The chain.
    pub certificate: String,
    /// The key.
    pub key: String,
}

/// A server that has its port, and does not answer yet.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    transport: tonic::transport::Server,
    token: Option<String>,
    sessions: Arc<Sessions>,
    signals: [Signal; 2],
    runtime: Runtime,
}

fn cannot_serve(fault: impl std::fmt::Display) -> Error {
    Error::new("CANNOT_SERVE", format!("Cannot serve: {fault}."))
}

impl Server {
    /// Each client's session will start as a copy of this one.
    pub fn bind((host, port): (&str, u16), session: Session, options: Options) -> Result<Server> {
        let unbound = |cause| cannot_serve(format_args!("{host}:{port}: {cause}"));
        let addresses = Vec::from_iter((host, port).to_socket_addrs().map_err(unbound)?);
        if options.token.as_ref().is_some_and(String::is_empty) {
            return Err(cannot_serve("the token is empty"));
        }
        if options.token.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
            let error = cannot_serve(format_args!(
                "{host} is not loopback, and without a token anyone there could read and write files"
            ));
            return Err(error.with_help("add --token-file PATH, and --tls-cert and --tls-key"));
        }
        let mut transport = tonic::transport::Server::builder().http2_adaptive_window(Some(true));
        if let Some(Tls { certificate, key }) = &options.tls {
            let secured = transport.tls_config(ServerTlsConfig::new().identity(Identity::from_pem(certificate, key)));
            transport = secured.map_err(|_| cannot_serve("the certificate and the key are no matching pair in PEM"))?;
        }
        let (listener, template) = (TcpListener::bind(&addresses[..]).map_err(unbound)?, Host(session));
        let address = listener.local_addr().map_err(unbound)?;
        if template.remote().is_some_and(|remote| leads_to(remote, address)) {
            return Err(cannot_serve("the remote is this server itself").with_help("name the cluster with --remote"));
        }
        let runtime = Builder::new_multi_thread().worker_threads(2).thread_stack_size(STACK_BYTES).enable_all().build();
        let runtime = runtime.map_err(cannot_serve)?;
        let listen = |kind| runtime.block_on(async { signal(kind) }).map_err(cannot_serve);
        let signals = [listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?];
        let sessions = Arc::new(Sessions::new(template, &options));
        Ok(Server { listener, address, transport, token: options.token, sessions, signals, runtime })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers until SIGINT or SIGTERM, and then stops all work.
    pub fn run(self) -> Result<()> {
        let Server { listener, transport, token, sessions, signals: [mut interrupt, mut terminate], runtime, .. } =
            self;
        let service =
            SparkConnectServiceServer::new(Service(sessions.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let service = InterceptedService::new(service, move |request| admit(request, token.as_deref()));
        let outcome = runtime.block_on(async {
            listener.set_nonblocking(true).map_err(cannot_serve)?;
            let incoming = TcpIncoming::from(tokio::net::TcpListener::from_std(listener).map_err(cannot_serve)?);
            let incoming = incoming.with_nodelay(Some(true)).with_keepalive(Some(KEEPALIVE));
            let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
            let serving = transport.serve_with_incoming_shutdown(service, incoming, async { drop(stopped.await) });
            let supervising = async {
                loop {
                    tokio::select! {
                        _ = interrupt.recv() => break,
                        _ = terminate.recv() => break,
                        () = tokio::time::sleep(SWEEP) => {
                            let sessions = sessions.clone();
                            tokio::task::spawn_blocking(move || sessions.sweep());
                        }
                    }
                }
                sessions.interrupt_all();
                drop(stop);
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                outcome = serving => outcome.map_err(cannot_serve),
                () = supervising => Ok(()),
            }
        });
        runtime.shutdown_timeout(GRACE);
        sessions.close_all(GRACE);
        outcome
    }
}

fn admit(request: Request<()>, token: Option<&str>) -> Result<Request<()>, Status> {
    let given = request.metadata().get("authorization").and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    match (token, given) {
        (None, _) => Ok(request),
        (Some(token), Some(given)) if given.ct_eq(token.as_bytes()).into() => Ok(request),
        (_, Some(_)) => Err(Status::unauthenticated("The token is wrong.")),
        (_, None) => Err(Status::unauthenticated("This server needs a token: add /;token=… to its address.")),
    }
}

/// Whether a host and a port reach the listener at this address. Only an address of this machine can be bound.
fn leads_to(remote: (&str, u16), own: SocketAddr) -> bool {
    let is_own = |other: SocketAddr| {
        let ip = other.ip().to_canonical();
        ip == own.ip() || ip.is_unspecified() || (own.ip().is_unspecified() && UdpSocket::bind((ip, 0)).is_ok())
    };
    remote.1 == own.port() && remote.to_socket_addrs().is_ok_and(|mut all| all.any(is_own))
}
