import base64
import copy
import json
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import pytest
from backends import S3, S3_KEYS, Postgres, api_server
from calls import Caller
from chart import image_variables
from node import Release
from programs import documented, run, shell


@pytest.fixture(scope="session")
def folder():
    """Unlike pytest's own, an unprivileged process can enter it."""
    with tempfile.TemporaryDirectory(prefix="ctxstore-deploy-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def binary(folder):
    return shutil.copy(os.environ["CTXSTORE_BIN"], folder / "ctxstore")


@pytest.fixture(scope="session")
def image(folder):
    return image_variables(folder / "image")


@pytest.fixture(scope="session")
def operator(tmp_path_factory):
    """Where the manual's commands leave their keys and certificates."""
    return tmp_path_factory.mktemp("operator")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, operator, binary):
    """An API server on which the manual's namespace and Secrets have been made."""
    with api_server(tmp_path_factory.mktemp("cluster")) as env:
        given = S3_KEYS | {
            "DATABASE_URL": "postgresql://localhost/ctxstore",
            "PATH": f"{binary.parent}:{os.environ['PATH']}",
        }
        for block in documented("deploy.md", "Kubernetes")[:2]:
            shell(block, env=env | given, cwd=operator)
        # A controller would make it.
        run("kubectl", "create", "serviceaccount", "default", env=env)
        yield env


@pytest.fixture(scope="session")
def cluster_secrets(cluster):
    items = json.loads(run("kubectl", "get", "secrets", "-o", "json", env=cluster))["items"]
    return {
        item["metadata"]["name"]: {key: base64.b64decode(value).decode() for key, value in item["data"].items()}
        for item in items
    }


@pytest.fixture(scope="session")
def postgres(folder, operator, cluster):
    server = Postgres(folder, operator)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def s3(folder):
    server = S3(folder)
    with server.daemon:
        server.wait()
        yield server


@pytest.fixture
def token(operator, cluster):
    return (operator / "token").read_text().strip()


@pytest.fixture
def install(folder, binary, image, cluster_secrets, operator, postgres, s3, token):
    """Installs the chart on local processes, and returns the release and a client of it."""
    releases = []

    def install(values=None, databases=None, bucket=None):
        held = copy.deepcopy(cluster_secrets)
        verified = "?sslmode=verify-full&sslrootcert=/etc/ctxstore/database-ca.crt"
        urls = databases or {"url": postgres.create()}
        held["ctxstore-database"] = {key: url + verified for key, url in urls.items()}
        base = {
            "database": {"caSecret": "ctxstore-tls"},
            "objectStore": {"url": f"s3://{bucket or f'ctxstore/{secrets.token_hex(4)}'}", "endpoint": s3.endpoint},
            "defaults": {"replicas": 1},
            "shutdown": {"delaySeconds": 0},
        }
        release = Release(folder, binary, image, held, base | (values or {}))
        releases.append(release)
        release.install()
        return release, Caller(release, token, (operator / "ca.crt").read_bytes())

    yield install
    for release in releases:
        release.remove()
