//! A program's own Python functions, through `planforge serve`.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use planforge::available_backends;
use planforge_benchmarks::spark::python;

use crate::folder::Folder;
use crate::pyspark::{Server, output};

fn check(server: &Server, name: &str) {
    output(&mut server.check_of("python_checks.py", name));
}

#[test]
fn functions_give_what_they_give_on_spark_and_are_called_no_more_than_needed() {
    for backend in available_backends() {
        let server = Server::start(&["--backend", backend]);
        ["python_udfs", "functions"].iter().for_each(|name| server.run(name, false));
        check(&server, "calls_are_few");
    }
}

#[test]
fn workers_are_reused_and_replaced() {
    let server = Server::start(&["--threads", "2"]);
    check(&server, "a_model_loads_once_in_each_worker");
    check(&server, "a_failure_is_its_querys_alone");
    check(&server, "an_interrupt_ends_the_worker");
    check(&server, "another_python_is_named");
}

#[test]
fn a_worker_may_have_pyspark_4_0() {
    let folder = Folder::new();
    let (old, python) = (env::var("PLANFORGE_OLD_CLIENT").unwrap(), python().unwrap());
    folder.write("python", format!("#!/bin/sh\nPYTHONPATH='{old}' exec '{}' \"$@\"\n", python.display()));
    let wrapper = folder.path("python");
    fs::set_permissions(&wrapper, Permissions::from_mode(0o755)).unwrap();
    Server::start_with(folder, &[], &wrapper).run("python_udfs", true);
}

#[test]
fn the_server_runs_without_python() {
    check(&Server::start_with(Folder::new(), &[], Path::new("no-such-python")), "only_functions_need_python");
}
