"""Runs Debian's MariaDB or PostgreSQL on loopback in a temporary folder, until standard input closes.

Once it listens, this prints a JDBC URL with a user and a password. It offers TLS with a certificate of its own.
"""

import argparse
import os
import pwd
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"
USER, DATABASE = "analyst", "shop"
PATIENCE_SECONDS = 120

Command = list[str]


def mariadb(port: int, password: str) -> tuple[Command, Command, str]:
    """The command that makes the data, the server's, and the URL's scheme."""
    login = f"CREATE USER {USER}@'{HOST}' IDENTIFIED BY '{password}';\nGRANT ALL ON *.* TO {USER}@'{HOST}';"
    # The database's own character set holds no Chinese, as on many older servers.
    Path("init.sql").write_text(f"CREATE DATABASE {DATABASE} CHARACTER SET latin1;\n{login}\n")
    here = Path.cwd()
    shared = ["--no-defaults", f"--datadir={here}/data", "--skip-name-resolve"]
    own = [f"--bind-address={HOST}", f"--port={port}", f"--socket={here}/socket", f"--init-file={here}/init.sql"]
    tls = [f"--ssl-cert={here}/certificate", f"--ssl-key={here}/key"]
    return ["mariadb-install-db", *shared, "--skip-test-db"], ["/usr/sbin/mariadbd", *shared, *own, *tls], "mysql"


def postgresql(port: int, password: str) -> tuple[Command, Command, str]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("initdb")).parent
    Path("password").write_text(password)
    login = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
    make = [str(programs / "initdb"), "-D", "data", "--encoding=UTF8", "--locale=C", "--no-sync", *login]
    tls = ["--ssl=on", "--ssl_cert_file=../certificate", "--ssl_key_file=../key"]
    return make, [str(programs / "postgres"), "-D", "data", "-h", HOST, "-p", str(port), "-k", "", *tls], "postgresql"


def run(command: Command) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def serve(kind: str) -> None:
    with socket.create_server((HOST, 0)) as listener:
        port, password = listener.getsockname()[1], secrets.token_hex(12)
    make, server, scheme = (mariadb if kind == "mariadb" else postgresql)(port, password)
    request = f"req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN={HOST}"
    run(["openssl", *request.split()])
    run(make)
    log = Path("log")
    with log.open("wb") as sink:
        process = subprocess.Popen(server, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(sign in log.read_bytes() for sign in (b"ready for connections", b"ready to accept")):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{kind} did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.1)
        name = DATABASE if kind == "mariadb" else "postgres"
        print(f"jdbc:{scheme}://{HOST}:{port}/{name}?user={USER}&password={password}", flush=True)
        sys.stdin.read()
    finally:
        process.send_signal(signal.SIGKILL if kind == "mariadb" else signal.SIGQUIT)
        process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["mariadb", "postgresql"])
    kind = parser.parse_args().kind
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    # Neither runs as root.
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.setgroups([])
        os.setgid(nobody.pw_gid)
        os.setuid(nobody.pw_uid)
    os.environ["LC_ALL"] = "C"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.chdir(folder)
        serve(kind)


if __name__ == "__main__":
    main()
