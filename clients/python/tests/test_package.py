"""The package as pip installs it, in an environment without ADK."""

import re
import shutil
import sys

import pytest
from server import ROOT, run

from ctxstore import _retry

RPCS = {name for path in ROOT.glob("proto/**/*.proto") for name in re.findall(r"^\s*rpc (\w+)", path.read_text(), re.M)}


def pip(python, *arguments):
    run(sys.executable, "-m", "pip", "--python", python, *arguments)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "clients/python", folder / "clients/python", ignore=shutil.ignore_patterns(".*", "__py*"))
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m."]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory, repository):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip(folder / "bin/python", "install", "--no-compile", repository / "clients/python")
    return folder / "bin/python"


def test_the_plain_client_reaches_every_rpc_without_adk(python, server):
    called = run(python, ROOT / "clients/python/tests/every_rpc.py", CTXSTORE_URI=server.uri).stdout.split()
    assert set(called) == RPCS


def test_every_write_has_a_rule_for_retries():
    streams = {"WatchSession", "UploadArtifact", "DownloadArtifact", "ExportUser", "ImportUser"}
    assert {name for name in RPCS - streams if not name.startswith(_retry._READS)} == _retry.WRITES.keys()


def test_what_needs_adk_says_so(python, tmp_path):
    for command in ([python, "-c", "import ctxstore.adk"], [python.with_name("ctxstore-migrate"), "--sessions", "a"]):
        assert "needs Google's ADK" in run(*command, check=False).stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_with_its_types(python, repository, tmp_path, source):
    requirement = f"git+file://{repository}#subdirectory=clients/python"
    if source == "wheel":
        pip(python, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository / "clients/python")
        requirement = next(tmp_path.glob("*.whl"))
    pip(python, "install", "--no-deps", "--target", tmp_path / "site", requirement)
    found = run(python, "-c", "import ctxstore; print(ctxstore.__file__)", PYTHONPATH=tmp_path / "site").stdout
    assert found.startswith(str(tmp_path))
    assert (tmp_path / "site/ctxstore/py.typed").exists()
    assert (tmp_path / "site/ctxstore/session/v1/session_pb2.pyi").exists()


def test_the_manuals_example_runs(python, server):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    printed = run(python, "-c", example, CTXSTORE_URI=server.uri).stdout
    assert printed.splitlines() == re.findall(r"print\(.*  # (.*)", example)
