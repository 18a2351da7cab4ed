"""Starting, waiting for and stopping local programs."""

import os
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Nothing else is inherited, so no program can find a real cluster's or cloud's credentials.
BARE = {"PATH": os.environ["PATH"]}
# PostgreSQL refuses root, and the image's user is not root either.
UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
_given = set()


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(what, condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)


class Failed(Exception):
    pass


def run(*command, env=None, **options):
    done = subprocess.run(command, env=BARE | (env or {}), capture_output=True, text=True, timeout=240, **options)
    if done.returncode:
        raise Failed(f"{command[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def shell(script, **options):
    return run("bash", "-euo", "pipefail", "-c", script, **options)


def documented(page, heading):
    """The shell blocks under a heading of the manual."""
    section = (ROOT / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)


class Daemon:
    def __init__(self, log, *command, env=None, **options):
        self.log = log
        with log.open("a") as output:
            self.process = subprocess.Popen(command, env=BARE | (env or {}), stdout=output, stderr=output, **options)

    def wait_until(self, condition):
        def met():
            if self.process.poll() is not None:
                raise Failed(f"{self.log.name}:\n{self.log.read_text()[-3000:]}")
            return condition()

        wait_for(self.log, met)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
