"""Servers as a bank runs them: nginx with TLS, and a PostgreSQL that asks for a password and SSL."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest

PASSWORD = "Zq7 p@ss/word"


def program(name, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_certificate(folder, name):
    """Writes `name`.key and a self-signed `name`.crt for localhost, and gives the latter."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost"
    files = f"-addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
    command = [program("openssl"), *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / f"{name}.crt"


@contextmanager
def nginx(folder, site, port):
    """Runs the `server` block `site`, which listens on `port`."""
    scratch = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{settings} http {{ access_log off; {scratch}\n{site}}}")
    command = [program("nginx", "/usr/sbin"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            while not _listens(port):
                assert process.poll() is None, "nginx ended as it started"
                time.sleep(0.02)
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class SecurePostgreSQL:
    port: int
    certificate: Path

    def address(self, password=PASSWORD, host="localhost", **options):
        options = {"sslmode": "verify-full", "sslrootcert": self.certificate} | options
        query = "&".join(f"{name}={value}" for name, value in options.items())
        login = f"trustguard:{quote(password, safe='')}" if password else "trustguard"
        return f"postgresql://{login}@{host}:{self.port}/postgres?{query}"


@contextmanager
def secure_postgresql():
    """A server of its own, which takes only SCRAM passwords over SSL."""
    programs = Path(
        program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    ).parent
    owner = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder, port = Path(name), free_port()

        def run(command, *arguments):
            line = [programs / command, "--pgdata=data", *arguments]
            subprocess.run(line, cwd=folder, user=owner, check=True, stdout=subprocess.DEVNULL)

        certificate = make_certificate(folder, "database")
        (folder / "password").write_text(PASSWORD)
        (folder / "hba").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
        if owner:
            for path in [folder, *folder.iterdir()]:
                shutil.chown(path, owner)
        creation = "--username=trustguard --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C"
        run("initdb", *creation.split(), "--no-sync")
        settings = (
            f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c hba_file={folder}/hba "
            f"-c fsync=off -c ssl=on -c ssl_cert_file={certificate} -c ssl_key_file={folder}/database.key"
        )
        run("pg_ctl", "start", "--log=log", f"--options={settings}")
        try:
            yield SecurePostgreSQL(port, certificate)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
