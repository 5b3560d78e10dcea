//! Generates the messages, the client and the server from the .proto files of Apache's package.

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;

const PACKAGE: &str = "apache-spark-connect-proto";

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let metadata = MetadataCommand::new().exec()?;
    let package = metadata.packages.iter().find(|package| *package.name == PACKAGE).context(PACKAGE)?;
    let folder = package.manifest_path.with_file_name("proto");
    let files = protox::compile(["spark/connect/base.proto"], [folder])?;
    let generator = tonic_prost_build::configure().disable_comments(["."]).bytes(".").btree_map(".");
    Ok(generator.codec_path("crate::codec::Codec").generate_default_stubs(true).compile_fds(files)?)
}
