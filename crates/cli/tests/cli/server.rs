//! `planforge serve`, through the stock PySpark client.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use planforge::available_backends;

use crate::folder::Folder;
use crate::pyspark::{Server, output};

const PROGRAMS: [&str; 6] = ["clean_orders", "cube_report", "frames", "retention", "segmentation", "skew"];

#[test]
fn programs_print_what_they_print_on_spark() {
    for backend in available_backends() {
        let server = Server::start(&["--backend", backend]);
        PROGRAMS.iter().for_each(|name| server.run(name, false));
    }
}

#[test]
fn the_client_of_spark_4_0_is_answered() {
    let server = Server::start(&[]);
    PROGRAMS.iter().for_each(|name| server.run(name, true));
}

/// Each test runs the check of its name against a server with these arguments.
macro_rules! checks {
    ($($name:ident $arguments:expr;)*) => {$(
        #[test]
        fn $name() {
            output(&mut Server::start(&$arguments).check(stringify!($name)));
        }
    )*};
}

checks! {
    sessions_share_only_tables [];
    an_idle_session_expires ["--session-timeout", "1"];
    what_is_missing_is_refused_by_name [];
    explain_shows_both_plans [];
    a_name_stands_for_its_own_column_alone [];
    a_long_value_is_shown [];
    many_fields_change_one_after_another [];
    a_slow_reader_holds_the_query_back [];
    a_dropped_connection_reattaches [];
    a_plan_that_is_too_deep_is_refused [];
    many_clients_get_right_answers ["--reattach-timeout", "1"];
}

#[test]
fn an_interrupt_stops_the_work() {
    for backend in available_backends() {
        output(&mut Server::start(&["--backend", backend]).check("an_interrupt_stops_the_work"));
    }
}

fn with_token() -> Folder {
    let folder = Folder::new();
    folder.write("token", "\u{feff}sesame\r\n");
    folder
}

#[test]
fn only_the_token_admits() {
    output(&mut Server::start_in(with_token(), &["--token-file", "token"]).check("only_the_token_admits"));
}

#[test]
fn tls_is_spoken() {
    let folder = with_token();
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    output(Command::new("openssl").args(request.split(' ')).current_dir(folder.path("")));
    let server = Server::start_in(folder, &["--token-file", "token", "--tls-cert", "cert", "--tls-key", "key"]);
    output(server.check("tls_is_spoken").env("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", server.folder.path("cert")));
}

#[test]
fn what_would_be_unsafe_or_useless_does_not_start() {
    let (folder, taken) = (Folder::new(), Server::start(&[]));
    folder.write("empty", "\n");
    folder.call(&["serve", "--host", "0.0.0.0"]).fails(1, &["not loopback", "--token-file"]);
    folder.call(&["serve", "--token-file", "empty"]).fails(1, &["token is empty"]);
    folder.call(&["serve", "--tls-cert", "empty", "--tls-key", "empty"]).fails(1, &["certificate"]);
    folder.call(&["serve", "--remote", &taken.url]).fails(2, &["--backend spark"]);
    let port = taken.url.rsplit(':').next().unwrap().to_owned();
    folder.call(&["serve", "--port", &port]).fails(1, &[&port, "in use"]);
    drop(taken);
    let own = format!("sc://localhost:{port}");
    folder.call(&["serve", "--port", &port, "--backend", "spark", "--remote", &own]).fails(1, &["this server itself"]);
}

#[test]
fn a_signal_ends_it_and_leaves_no_half_written_table() {
    let mut server = Server::start(&[]);
    let mut client = server.check("a_write_without_end").stderr(Stdio::null()).spawn().unwrap();
    while server.folder.list("").is_empty() {
        assert!(client.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(20));
    }
    output(Command::new("sh").args(["-c", "kill -TERM $0", &server.process.id().to_string()]));
    assert!(server.process.wait().unwrap().success());
    assert_eq!(server.folder.list(""), [""; 0]);
    client.kill().and_then(|()| client.wait()).unwrap();
}
