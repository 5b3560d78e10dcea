//! `pyspark.ml`, through `planforge serve`.

use planforge::available_backends;

use crate::pyspark::{Server, output};

#[test]
fn models_give_what_they_give_on_spark() {
    for backend in available_backends() {
        let server = Server::start(&["--backend", backend]);
        ["rfm_kmeans", "models"].iter().for_each(|name| server.run(name, false));
    }
}

#[test]
fn a_failed_save_leaves_the_old_pipeline() {
    output(&mut Server::start(&[]).check_of("model_checks.py", "a_failed_save_leaves_the_old_pipeline"));
}

/// The points take 7 MB.
#[test]
fn a_seed_gives_one_model_beyond_the_memory_limit() {
    let server = Server::start(&["--memory-limit", "4MB", "--threads", "2"]);
    output(&mut server.check_of("model_checks.py", "a_seed_gives_one_model_beyond_the_memory_limit"));
}
