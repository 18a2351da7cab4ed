"""Stands in for a node: it runs the chart's pods as local processes, probes them, and routes Services to them.

Arguments, variables and files are the rendered ones. Only addresses and the mount path are replaced.
"""

import itertools
import re
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import grpc
from chart import SERVICES, of_kind, pod_templates, render, variables
from programs import UNPRIVILEGED, Daemon, free_port, run, wait_for

SERVING = b"\x08\x01"


class Pod:
    def __init__(self, release, name):
        self.release, self.template = release, release.templates[name]
        self.spec = self.template["spec"]
        (self.container,) = self.spec["containers"]
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=release.folder))
        self.folder.chmod(0o755)
        self.ports = {port["containerPort"]: free_port() for port in self.container.get("ports", [])}
        self.ready, self.connections = False, 0
        self.mount()
        self.env = release.image | {
            name: self.localise(value or "") for name, value in variables(self.template).items()
        }

    def localise(self, text):
        (mount,) = self.container["volumeMounts"]
        text = text.replace(mount["mountPath"], str(self.folder)).replace("$(POD_NAME)", self.folder.name)
        text = re.sub(r"^0\.0\.0\.0:(\d+)$", lambda found: f"127.0.0.1:{self.ports[int(found[1])]}", text)
        return re.sub(r"//([\w.-]+\.svc:\d+)", lambda found: f"//{self.release.names[found[1]].address}", text)

    def mount(self):
        (volume,) = self.spec["volumes"]
        files = {}
        for source in volume["projected"]["sources"]:
            if secret := source.get("secret"):
                files |= {item["path"]: self.release.secrets[secret["name"]][item["key"]] for item in secret["items"]}
            else:
                files |= self.release.config_maps[source["configMap"]["name"]]
        for name, text in files.items():
            (self.folder / ".new").write_text(self.localise(text))
            (self.folder / ".new").replace(self.folder / name)

    def execute(self, *arguments):
        return run(self.release.binary, *arguments, env=self.env, cwd="/", **UNPRIVILEGED)

    def start(self):
        command = [self.release.binary, *self.container["args"]]
        self.daemon = Daemon(self.folder.with_suffix(".log"), *command, env=self.env, cwd="/", **UNPRIVILEGED)
        self.release.started.append(self)
        self.daemon.wait_until(lambda: self.probe("startupProbe"))
        threading.Thread(target=self.follow_readiness, daemon=True).start()
        self.daemon.wait_until(lambda: self.ready)
        return self

    def probe(self, kind):
        target = self.container[kind]["grpc"]
        service = target.get("service", "").encode()
        with grpc.insecure_channel(f"127.0.0.1:{self.ports[target['port']]}") as channel, suppress(grpc.RpcError):
            check = channel.unary_unary("/grpc.health.v1.Health/Check")
            return check(bytes([10, len(service)]) + service, timeout=30) == SERVING
        return False

    def follow_readiness(self):
        while self.daemon.process.poll() is None:
            self.ready = self.probe("readinessProbe")
            threading.Event().wait(0.25)
        self.ready = False

    def terminate(self):
        self.daemon.process.terminate()
        assert self.daemon.process.wait(self.spec["terminationGracePeriodSeconds"]) == 0


class Service:
    """Gives each new connection to the next ready pod."""

    def __init__(self, spec):
        self.target = spec["ports"][0]["targetPort"]
        self.pods = []
        self.listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = f"localhost:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        for turn in itertools.count():
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            threading.Thread(target=self.connect, args=(client, turn), daemon=True).start()

    def connect(self, client, turn):
        with client, suppress(OSError):
            if not (ready := [pod for pod in self.pods if pod.ready]):
                return
            pod = ready[turn % len(ready)]
            (port,) = (port["containerPort"] for port in pod.container["ports"] if port["name"] == self.target)
            with socket.create_connection(("127.0.0.1", pod.ports[port])) as server:
                pod.connections += 1
                replies = threading.Thread(target=self.pump, args=(server, client), daemon=True)
                replies.start()
                self.pump(client, server)
                replies.join()

    def pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


class Release:
    def __init__(self, folder, binary, image, secrets, values):
        self.folder, self.binary, self.image, self.secrets = folder, binary, image, secrets
        self.objects = render(values)
        self.templates = pod_templates(self.objects)
        self.config_maps = {
            item["metadata"]["name"]: item["data"] for item in of_kind(self.objects, "ConfigMap").values()
        }
        self.services, self.names, self.started = {}, {}, []
        for name, item in of_kind(self.objects, "Service").items():
            assert item["spec"]["selector"].items() <= self.templates[name]["metadata"]["labels"].items()
            address = "{name}.{namespace}.svc:{port}".format(**item["metadata"], port=item["spec"]["ports"][0]["port"])
            self.services[name] = self.names[address] = Service(item["spec"])

    def migrate(self):
        job = Pod(self, "migrate")
        return job.execute(*job.container["args"])

    def install(self):
        self.migrate()
        replicas = {name: item["spec"]["replicas"] for name, item in of_kind(self.objects, "Deployment").items()}
        self.for_each_service(lambda name: [self.add(name) for _ in range(replicas[name])])

    def add(self, name):
        pod = Pod(self, name).start()
        self.services[name].pods.append(pod)
        return pod

    def roll(self):
        """A rolling update with a surge of one. An old pod gets connections until its own probe says no."""

        def replace(name):
            for old in list(self.services[name].pods):
                self.add(name)
                old.terminate()
                self.services[name].pods.remove(old)

        self.for_each_service(replace)

    def for_each_service(self, action):
        with ThreadPoolExecutor() as pool:
            list(pool.map(action, SERVICES))

    def pods(self):
        return [pod for service in self.services.values() for pod in service.pods]

    def wait_until_ready(self):
        wait_for("every pod to be ready", lambda: all(pod.ready for pod in self.pods()))

    def remove(self):
        for pod in self.started:
            pod.daemon.kill()
        for service in self.services.values():
            with suppress(OSError):
                service.listener.shutdown(socket.SHUT_RDWR)
            service.listener.close()
