"""Scratch servers for the benchmarks."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def running(command: list[str], ready: str, **settings: str) -> Iterator[str]:
    """Yields the line with which the server says that it is ready."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | settings) as server:
        try:
            yield next(line for line in server.stdout or () if ready in line.lower())
        finally:
            server.terminate()


@contextlib.contextmanager
def dev(binary: str, folder: Path, **settings: str) -> Iterator[str]:
    """Yields the URI of a `ctxstore dev`."""
    command = [binary, "dev", "--data-dir", str(folder), "--listen", "127.0.0.1:0"]
    with running(command, "listening on", **settings) as line:
        yield "ctxstore://" + line.split()[-1]
