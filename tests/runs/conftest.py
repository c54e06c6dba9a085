import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from workflows.runs.store import memory_store, open_store


@pytest.fixture(scope="session")
def postgres_server():
    """The URL, less a database, of a PostgreSQL started for these tests."""
    pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        owner = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            owner = {"user": "nobody"}
            shutil.chown(folder, "nobody")

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **owner)

        run("initdb", "-U", "tenon", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", options)
        try:
            yield f"postgresql://tenon@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


@pytest.fixture
def postgres_url(postgres_server):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tenon_home):
    """A store that does not exist yet."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tenon_home / "new/t.db")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request):
    if request.param == "memory":
        return memory_store()
    return open_store(request.getfixturevalue("postgres_url") if request.param == "postgres" else None)
