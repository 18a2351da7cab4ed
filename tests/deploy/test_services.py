"""The rendered pods, as local processes."""

import signal
import urllib.request

import grpc
import pytest
from calls import Caller, Data, under_load, walk_through
from chart import SERVICES
from programs import wait_for


@pytest.mark.parametrize("apart", [False, True], ids=["one database", "a database each"])
def test_the_walk_through_passes_over_tls(install, postgres, operator, token, tmp_path, apart):
    values = {"policy": "apps: [{name: travel}]", "quotas": [{"tenant": "*", "calls_per_second": 5_000_000}]}
    if apart:
        values["services"] = {name: {"database": {"key": name}} for name in SERVICES}
    release, _ = install(values, {name: postgres.create() for name in SERVICES} if apart else None)
    addresses = {name: service.address for name, service in release.services.items()}
    walk_through(tmp_path, addresses, f"-cacert {operator / 'ca.crt'}", token)

    for pod in release.pods():
        assert b"ctxstore_" in urllib.request.urlopen(f"http://127.0.0.1:{pod.ports[9464]}/metrics").read()
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        Caller(release, "wrong", (operator / "ca.crt").read_bytes())("ListSessions")


def test_readiness_follows_dependencies_and_liveness_does_not(install, postgres, s3):
    release, call = install()
    data = Data(call)
    session, memory, artifact = pods = release.pods()

    postgres.stop()
    try:
        wait_for("no pod to be ready", lambda: not any(pod.ready for pod in pods))
        assert all(pod.probe("livenessProbe") for pod in pods)
    finally:
        postgres.start()
    release.wait_until_ready()

    s3.daemon.process.send_signal(signal.SIGSTOP)
    try:
        wait_for("the artifact service to be not ready", lambda: not artifact.ready)
        assert session.ready and memory.ready and artifact.probe("livenessProbe")
    finally:
        s3.daemon.process.send_signal(signal.SIGCONT)
    release.wait_until_ready()
    data.check(call)


def test_a_long_lived_client_reaches_a_new_replica(install):
    release, call = install({"settings": {"CTXSTORE_MAX_CONNECTION_AGE": "1s"}})
    call("ListSessions")
    new = release.add("session")
    wait_for("the client to move", lambda: call("ListSessions") is not None and new.connections)


def test_a_rolling_upgrade_loses_no_call_and_the_old_release_runs_on_the_new_schema(install, postgres):
    database = postgres.create()
    release, call = install({"defaults": {}, "shutdown": {"delaySeconds": 2}}, {"url": database})
    data, old = Data(call), release.pods()
    with under_load(call):
        for name in SERVICES:
            postgres.sql(database, NEXT_MIGRATION.format(schema=f"ctx_{name}"))
        assert release.migrate().count("up to date") == 3
        release.roll()
    assert len(old) == len(release.pods()) == 6
    assert not set(old) & set(release.pods())
    data.check(call)


# What a later release may do: add a table, and a column to every table. Each commits, so that none waits on a writer
# while it holds another table.
NEXT_MIGRATION = """
DO $$ DECLARE name text; BEGIN
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = '{schema}' LOOP
    EXECUTE format('ALTER TABLE {schema}.%I ADD later int NOT NULL DEFAULT 0', name);
    COMMIT;
  END LOOP;
  CREATE TABLE {schema}.later (id int);
  INSERT INTO {schema}.migrations VALUES ('shared', 2, 'later'), ('service', 2, 'later');
END $$
"""
