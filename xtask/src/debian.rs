//! Installs the database servers and JDBC drivers that the tests, the examples and the benchmarks start.

use std::path::Path;

use anyhow::Result;

use crate::command;

/// Each package, with something that it installs.
const PACKAGES: [(&str, &str); 5] = [
    ("libmariadb-java", "/usr/share/java/mariadb-java-client.jar"),
    ("libpostgresql-jdbc-java", "/usr/share/java/postgresql.jar"),
    ("mariadb-server", "/usr/sbin/mariadbd"),
    ("openssl", "/usr/bin/openssl"),
    ("postgresql", "/usr/lib/postgresql"),
];

/// Where that fails, whatever needs a database fails later, and all else still runs.
pub fn install_databases() -> Result<()> {
    let missing = Vec::from_iter(PACKAGES.iter().filter(|(_, sign)| !Path::new(sign).exists()).map(|(name, _)| *name));
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = command("id").arg("-u").output()?.stdout == b"0\n";
    let apt = |arguments: &[&str]| {
        let mut apt = command(if is_root { "env" } else { "sudo" });
        apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]).args(arguments);
        apt.status().is_ok_and(|status| status.success())
    };
    eprintln!("Installing Debian's {}", missing.join(", "));
    if !(apt(&["update"]) && apt(&[&["install", "--yes", "--no-install-recommends"], &missing[..]].concat())) {
        eprintln!("That failed. What needs a database will fail too, until they are installed.");
    }
    Ok(())
}
