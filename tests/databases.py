"""Database servers of the tests' own, on loopback. Each fixture gives an address for SQLAlchemy."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

USER = "nobody" if os.geteuid() == 0 else None  # The servers refuse to run as root.


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        yield folder


def _run(folder, *command):
    done = subprocess.run(command, capture_output=True, text=True, user=USER, cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def postgres_url():
    pytest.importorskip("sqlalchemy")
    pytest.importorskip("psycopg")
    of_debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    if not (found := shutil.which("initdb") or max(of_debian, default="")):
        pytest.skip("PostgreSQL is not installed")
    initdb, port = Path(found).resolve(), _free_port()
    control = initdb.with_name("pg_ctl")
    with _folder() as folder:
        locale = ["-E", "UTF8", "--no-locale", "--lc-ctype=C.UTF-8"]
        _run(folder, initdb, "-D", "data", "-U", "tester", "-A", "trust", "-N", *locale)
        settings = f"-k {folder} -h 127.0.0.1 -p {port} -c fsync=off -c timezone=UTC -c jit=off"
        _run(folder, control, "start", "-w", "-D", "data", "-l", "log", "-o", settings)
        try:
            yield f"postgresql+psycopg://tester@127.0.0.1:{port}/postgres"
        finally:
            _run(folder, control, "stop", "-D", "data", "-m", "immediate")


@pytest.fixture(scope="session")
def mariadb_url():
    pytest.importorskip("sqlalchemy")
    pymysql = pytest.importorskip("pymysql")
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("MariaDB is not installed")
    port = _free_port()
    with _folder() as folder:
        # Without accounts, the server starts from an empty folder.
        command = [
            *(program, "--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket"),
            *("--bind-address=127.0.0.1", f"--port={port}", "--skip-grant-tables"),
            *("--character-set-server=utf8mb4", "--default-time-zone=+00:00"),
            *("--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"),
        ]
        server = subprocess.Popen(command, user=USER, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            while True:
                try:
                    with pymysql.connect(host="127.0.0.1", port=port, user="tester") as connection:
                        connection.query("CREATE DATABASE tests")
                    break
                except pymysql.OperationalError:
                    assert server.poll() is None, "MariaDB did not start"
                    time.sleep(0.1)
            yield f"mysql+pymysql://tester@127.0.0.1:{port}/tests"
        finally:
            server.kill()
            server.wait()
