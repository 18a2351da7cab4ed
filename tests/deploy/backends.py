"""PostgreSQL, SeaweedFS and a Kubernetes API server, on loopback."""

import json
import secrets
import shutil
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

from programs import UNPRIVILEGED, Daemon, Failed, free_port, listens, run

S3_KEYS = {"AWS_ACCESS_KEY_ID": "ctxstore", "AWS_SECRET_ACCESS_KEY": "ctxstore"}


def succeeds(*command, **options):
    try:
        run(*command, **options)
    except Failed:
        return False
    return True


class Postgres:
    def __init__(self, folder, certificates):
        self.data, self.port = folder / "postgres", free_port()
        self.bin = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name))
        self.data.mkdir()
        self.hand_over(self.data)
        run(self.bin / "initdb", "-NA", "trust", "-U", "ctxstore", "-E", "UTF8", self.data, cwd="/", **UNPRIVILEGED)
        for kind in ("crt", "key"):
            self.hand_over(shutil.copy(certificates / f"tls.{kind}", self.data / f"server.{kind}"))
        self.start()

    def hand_over(self, path):
        if UNPRIVILEGED:
            shutil.chown(path, UNPRIVILEGED["user"])

    def start(self):
        flags = ["-D", self.data, "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-l", "-N", "300"]
        self.daemon = Daemon(self.data.with_suffix(".log"), self.bin / "postgres", *flags, cwd="/", **UNPRIVILEGED)
        self.daemon.wait_until(lambda: succeeds(self.bin / "pg_isready", "-d", self.url("postgres")))

    def stop(self):
        self.daemon.process.send_signal(signal.SIGINT)
        self.daemon.process.wait()

    def url(self, database):
        return f"postgresql://ctxstore@localhost:{self.port}/{database}"

    def sql(self, url, statement):
        return run(self.bin / "psql", "-XAtc", statement, url).strip()

    def create(self):
        name = f"d{secrets.token_hex(4)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


class S3:
    def __init__(self, folder):
        (folder / "s3").mkdir()
        ports = {
            f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        }
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.daemon = Daemon(
            folder / "s3.log",
            *["weed", "server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"],
            *["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=200"],
            *[f"-{name}={port}" for name, port in ports.items()],
            env=S3_KEYS,
            cwd=folder / "s3",
        )
        self.port = ports["s3.port"]
        remote = {"TYPE": "s3", "PROVIDER": "SeaweedFS", "ENDPOINT": self.endpoint}
        remote |= {name.removeprefix("AWS_"): value for name, value in S3_KEYS.items()}
        self.rclone = {f"RCLONE_CONFIG_S3_{name}": value for name, value in remote.items()}
        self.rclone["RCLONE_CONFIG"] = "/dev/null"

    def wait(self):
        self.daemon.wait_until(lambda: listens(self.port))

    def objects(self, prefix):
        return set(run("rclone", "lsf", "-R", "--files-only", f"s3:{prefix}", env=self.rclone).split())


@contextmanager
def api_server(folder):
    """Yields the variables that lead kubectl and helm to it."""
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "genrsa", "-out", folder / "accounts.key")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    api = {
        "etcd-servers": client,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens.csv",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": folder / "accounts.key",
        "service-account-signing-key-file": folder / "accounts.key",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    env = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}
    with ExitStack() as stack:
        for program, flags in {"etcd": etcd, "kube-apiserver": api}.items():
            arguments = [f"--{name}={value}" for name, value in flags.items()]
            daemon = stack.enter_context(Daemon(folder / f"{program}.log", program, *arguments))
        daemon.wait_until(lambda: listens(port) and succeeds("kubectl", "get", "--raw=/readyz", env=env))
        yield env
