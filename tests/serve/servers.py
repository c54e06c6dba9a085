"""Real servers, each in a process of its own, and clients for them."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import httpx

from workflows.runs import open_store

ROOT = Path(__file__).resolve().parents[2]


def until(condition, seconds=90):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return found


def unique(prefix="x"):
    return f"{prefix}{uuid.uuid4().hex[:10]}"


def events_of(response):
    assert response.status_code == 200, response.read()
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


class Client(httpx.Client):
    @contextmanager
    def streaming(self, path, body, key=None):
        with self.stream("POST", path, json=body, headers={"Idempotency-Key": key} if key else {}) as response:
            yield events_of(response)

    def chat(self, message, conversation=None, key=None):
        with self.streaming("/v1/chat/stream", {"message": message, "conversation": conversation}, key) as events:
            return list(events)

    def extract(self, text, key=None, **options):
        return self.post("/v1/extract", json={"text": text, **options}, headers={"Idempotency-Key": key} if key else {})

    def upload(self, path, *files, **fields):
        """Each file is a name and its bytes."""
        return self.post(path, files=[("file", file) for file in files], data=fields)

    def finished(self, response):
        """The path of the job that `response` started, once it is done."""
        path = f"/v1/jobs/{response.raise_for_status().json()['id']}"
        until(lambda: self.read(path)["status"] == "done")
        return path

    def read(self, path):
        return self.get(path).raise_for_status().json()


class Server:
    def __init__(self, folder, arguments, store):
        self.folder, self.store = folder, open_store(store)
        self._log = folder / f"{unique('log')}.txt"
        environment = os.environ | {"TENON_HOME": str(folder / "home"), "PYTHONUTF8": "1"}
        with self._log.open("w") as log:
            self.process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=ROOT, env=environment, stderr=log)

    @classmethod
    def scripted(cls, folder, **settings):
        settings = {"store": str(folder / "tenon.db"), **settings}
        return cls(folder, ["tests.serve.scripted_server", str(folder), json.dumps(settings)], settings["store"])

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    @property
    def url(self):
        return self._said(r"Listening on (\S+)")[1]

    def ready(self):
        self._said("Ready")
        return self

    def _said(self, pattern):
        until(lambda: re.search(pattern, self.log) or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.log
        return re.search(pattern, self.log)

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def owner(self):
        """A client with the owner's key, which the server makes before it says where it listens."""
        client = self.client()
        client.key = (self.folder / "home/owner.key").read_text().strip()
        client.headers["Authorization"] = f"Bearer {client.key}"
        return client

    def people(self, *roles):
        """A client for each string of roles or None, each with a new user's key."""
        names = [unique("user") for _ in roles]
        keys = [self.store.keys.add(name, (role or "").split())[1] for name, role in zip(names, roles, strict=True)]
        clients = [self.client(key) for key in keys]
        for client, name, key in zip(clients, names, keys, strict=True):
            client.name, client.key = name, key
        until(lambda: clients[-1].get("/v1/me").json().get("user") == names[-1])
        return clients

    @contextmanager
    def sending(self, path, body, key):
        """A POST whose answer is never read. Leaving the block hangs up."""
        connection = HTTPConnection(self.url.removeprefix("http://"))
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
        with closing(connection):
            connection.request("POST", path, json.dumps(body), headers)
            yield

    def ledger(self):
        with suppress(FileNotFoundError):
            return (self.folder / "ledger").read_text(encoding="utf-8").splitlines()
        return []

    def wait_for(self, line, times=1):
        until(lambda: self.ledger().count(line) >= times)

    def release(self, name):
        (self.folder / name).touch()

    def kill(self):
        self.process.kill()
        self.process.wait()
