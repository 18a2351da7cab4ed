"""The Compose file, as Compose reads it."""

import json
import re
from contextlib import ExitStack

from calls import walk_through
from chart import SERVICES
from programs import ROOT, Daemon, documented, free_port, listens, run


def compose():
    return json.loads(run("docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format", "json"))[
        "services"
    ]


def test_its_ports_are_the_documented_ones_and_on_loopback():
    services = compose()
    assert services.keys() == {"postgres", "s3", "jaeger", "migrate", *SERVICES}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    (usage,) = documented("deploy.md", "Compose")
    for name in SERVICES:
        assert f"{name.upper()}_URI=ctxstore://127.0.0.1:{services[name]['ports'][0]['published']}" in usage


def test_its_commands_and_variables_pass_the_walk_through(binary, image, postgres, s3, tmp_path):
    services, ports = compose(), {name: free_port() for name in SERVICES}
    addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    places = {f"//{name}:7410": f"//{address}" for name, address in addresses.items()} | {
        "postgresql://ctxstore:ctxstore@postgres:5432/ctxstore": postgres.create(),
        "http://s3:8333": s3.endpoint,
        "//jaeger:4318": f"//127.0.0.1:{free_port()}",
    }

    def environment(name):
        text = json.dumps(services[name]["environment"])
        for remote, local in (places | {"0.0.0.0:7410": addresses.get(name, "")}).items():
            text = text.replace(remote, local)
        return image | json.loads(text)

    run(binary, *services["migrate"]["command"], env=environment("migrate"))
    with ExitStack() as stack:
        for name, port in ports.items():
            daemon = Daemon(tmp_path / f"{name}.log", binary, *services[name]["command"], env=environment(name))
            stack.enter_context(daemon).wait_until(lambda port=port: listens(port))
        token = re.search(r"CTXSTORE_TOKEN=(\S+)", documented("deploy.md", "Compose")[0])[1]
        walk_through(tmp_path, addresses, "-plaintext", token)
