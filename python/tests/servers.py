"""PostgreSQL and MariaDB on 127.0.0.1."""

import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytest
from command import free_port

PASSWORD = "only/for@this-test"


@pytest.fixture
def drivers(lab, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    for name in [name for name in os.environ if name.startswith(("PG", "MYSQL"))]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server():
    tools, port = max(Path("/usr/lib/postgresql").glob("*/bin")), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        Path(folder, "password").write_text(PASSWORD)

        def call(line):
            program, *words = shlex.split(line)
            user = "nobody" if os.geteuid() == 0 else None
            subprocess.run([tools / program, *words], cwd=folder, user=user, env={}, check=True)

        call("initdb -D data -U tester --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync")
        call(f"pg_ctl -w -D data -l log -o '-p {port} -h 127.0.0.1 -k {folder} -F' start")
        yield f"postgresql://tester:only%2Ffor%40this-test@127.0.0.1:{port}"
        call("pg_ctl -D data -m immediate stop")


def psql(uri, sql):
    command = ["psql", "-Xq", "-vON_ERROR_STOP=1", uri]
    return subprocess.run(
        command,
        input=sql,
        env={**os.environ, "PGCLIENTENCODING": "UTF8"},
        text=True,
        check=True,
        stdout=subprocess.PIPE,
    ).stdout


@pytest.fixture
def db(server):
    name = f"d{random.getrandbits(40)}"
    psql(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def option(side, name, value):
    return f"--{side}-option {shlex.quote(f'{name}={value}')}"


class Mariadb(NamedTuple):
    """A database, whose URI is that of a user who may only read."""

    uri: str
    client: list
    authority: str

    def __call__(self, sql):
        return subprocess.run(self.client, input=sql.encode(), check=True, stdout=subprocess.PIPE).stdout.decode()


@pytest.fixture(scope="session")
def mariadb_server():
    with tempfile.TemporaryDirectory() as folder:

        def call(line):
            subprocess.run(shlex.split(line), cwd=folder, check=True, capture_output=True)

        request = "openssl req -x509 -newkey rsa:2048 -nodes"
        call(f"{request} -subj /CN=authority -keyout ca.key -out ca.pem")
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:db.test"
        call(f"{request} -subj /CN=db.test -keyout server.key -out server.pem {signed}")
        place, port = f"--no-defaults --datadir={folder}/data --skip-name-resolve --user=root", free_port()
        call(f"mariadb-install-db {place} --skip-test-db")
        reach = f"--socket={folder}/socket --port={port} --bind-address=127.0.0.1"
        tls = f"--ssl-cert={folder}/server.pem --ssl-key={folder}/server.key"
        client = ["mariadb", "--no-defaults", f"--socket={folder}/socket", "--default-character-set=utf8mb4", "-N"]
        command = shlex.split(f"/usr/sbin/mariadbd {place} {reach} {tls}")
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as own:
            try:
                user = f"GRANT SELECT ON *.* TO reader@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'"
                while subprocess.run([*client, "-e", user], capture_output=True).returncode:
                    assert own.poll() is None
                    time.sleep(0.1)
                yield Mariadb(f"mysql://reader:only%2Ffor%40this-test@127.0.0.1:{port}", client, f"{folder}/ca.pem")
            finally:
                own.terminate()


@pytest.fixture
def mariadb(mariadb_server):
    name = f"d{random.getrandbits(40)}"
    mariadb_server(f"CREATE DATABASE {name} CHARSET utf8mb4")
    return mariadb_server._replace(uri=f"{mariadb_server.uri}/{name}", client=[*mariadb_server.client, name])
