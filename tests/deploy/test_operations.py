"""The procedures of docs/operations.md."""

import os

import grpc
import pytest
from calls import LARGE, Caller, Data, under_load
from node import Pod
from programs import Failed, documented, run, shell, wait_for


def test_a_backup_of_a_running_store_restores(install, postgres, s3, tmp_path):
    def operate(script, database, bucket):
        env = {"DATABASE_URL": database, "BUCKET": f"s3:{bucket}", "PATH": f"{postgres.bin}:{os.environ['PATH']}"}
        shell(script, env=env | s3.rclone, cwd=tmp_path)

    source = postgres.create(), "ctxstore/source"
    release, call = install({"settings": {"CTXSTORE_SWEEP_INTERVAL": "100ms"}}, {"url": source[0]}, source[1])
    data = Data(call)
    (backup,) = documented("operations.md", "Backup")
    dump, copy = backup.split("\nrclone")
    operate(dump, *source)
    named = s3.objects(source[1])
    call("DeleteArtifact", name="user:plain")
    call("SaveArtifact", name="user:late", data=os.urandom(LARGE))
    operate(f"rclone{copy}", *source)
    assert s3.objects(source[1]) > named
    release.remove()

    target = postgres.create(), "ctxstore/target"
    operate(*documented("operations.md", "Restore"), *target)
    assert s3.objects(target[1]) == named
    _, call = install(None, {"url": target[0]}, target[1])
    data.check(call)
    assert call("AppendEvent", session="kept", event={"author": "user"})
    assert call("SaveArtifact", name="user:late", data=os.urandom(LARGE)).artifact.version == 0


def test_the_encryption_key_rotates_under_calls(install, binary):
    release, call = install({"shutdown": {"delaySeconds": 1}})
    data, secret = Data(call), release.secrets["ctxstore-encryption"]
    old, new = secret["keys"], run(binary, "key", "encryption")
    with under_load(call):
        for keys in (old + new, new + old):
            secret["keys"] = keys
            release.roll()
        secret["keys"] = new
        with pytest.raises(Failed, match="lacks the key"):
            Pod(release, "session").start()
        reports = {name: service.pods[0].execute("reseal", name) for name, service in release.services.items()}
        assert ": 0 values" not in reports["session"] + reports["artifact"]
        release.roll()
    data.check(call)


def test_api_keys_and_certificates_rotate_without_a_restart(install, binary, token, tmp_path):
    release, old = install()
    old("ListSessions")
    making = documented("deploy.md", "Kubernetes")[1].split("\nkubectl")[0]
    shell(making, cwd=tmp_path, env={"PATH": f"{binary.parent}:{os.environ['PATH']}"})
    for secret in ("ctxstore-tls", "ctxstore-api-keys"):
        release.secrets[secret] = {key: (tmp_path / key).read_text() for key in release.secrets[secret]}
    release.services["session"].pods[0].mount()

    def outcome(token):
        try:
            Caller(release, token, (tmp_path / "ca.crt").read_bytes())("ListSessions")
        except grpc.RpcError as error:
            return error.code()
        return grpc.StatusCode.OK

    wait_for(
        "the new key and certificate", lambda: outcome((tmp_path / "token").read_text().strip()) == grpc.StatusCode.OK
    )
    assert outcome(token) == grpc.StatusCode.UNAUTHENTICATED
