"""The real binary, on a data folder of its own."""

import asyncio
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("CTXSTORE_BIN", ROOT / "target/debug/ctxstore")).resolve()


def environment(**settings):
    """This process's environment, without the developer's own settings."""
    ours = ("CTXSTORE_", "OTEL_", "AWS_", "GOOGLE_", "LANGSMITH_", "LANGCHAIN_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(ours) or k.startswith("CTXSTORE_POSTGRES_")}
    return kept | {"CTXSTORE_EMBEDDINGS": "off", "NO_GCE_CHECK": "True"} | {k: str(v) for k, v in settings.items()}


def eventually(what, condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return found


async def soon(condition, seconds=60):
    async with asyncio.timeout(seconds):
        while not (found := await condition()):
            await asyncio.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run(*command, cwd=ROOT, check=True, **settings):
    done = subprocess.run(command, cwd=cwd, env=environment(**settings), capture_output=True, text=True, timeout=600)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


class Server:
    def __init__(self, **settings):
        # Not pytest's folder: under root, PostgreSQL runs as a user who cannot enter that.
        self.folder = Path(tempfile.mkdtemp(prefix="ctxstore-"))
        self.folder.chmod(0o755)
        self.settings, self.address = settings, "127.0.0.1:0"

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [BINARY, "dev", "--data-dir", self.folder / "data", "--listen", self.address],
                env=environment(**self.settings),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

        def listening():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"is listening on (\S+)\n", log.read_text())

        self.address = eventually("the server listens", listening)[1]
        self.uri = f"ctxstore://{self.address}"

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
