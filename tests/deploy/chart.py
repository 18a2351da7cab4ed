"""The chart and the Dockerfile, as data."""

import hashlib
import json
import re
import urllib.request
from pathlib import Path

import yaml
from programs import ROOT, run

CHART = ROOT / "deploy/helm/ctxstore"
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
SERVICES = ("session", "memory", "artifact")


def render(values=None, release="ctxstore"):
    text = run("helm", "template", release, CHART, "-n", "ctxstore", "-f", "-", input=json.dumps(values or {}))
    return [item for item in yaml.safe_load_all(text) if item]


def of_kind(objects, kind):
    """By component."""
    return {item["metadata"]["labels"]["app.kubernetes.io/component"]: item for item in objects if item["kind"] == kind}


def pod_templates(objects):
    return {
        name: item["spec"]["template"]
        for kind in ("Job", "Deployment")
        for name, item in of_kind(objects, kind).items()
    }


def variables(template):
    return {entry["name"]: entry.get("value") for entry in template["spec"]["containers"][0]["env"]}


def image_variables(folder):
    """The image's ENV, with the model's files put in `folder` as the Dockerfile fetches them."""
    source = re.search(r"^ARG MODEL=(.+)", DOCKERFILE, re.MULTILINE)[1]
    cache = Path.home() / ".cache/ctxstore/models/all-MiniLM-L6-v2"
    for checksum, path, target in re.findall(
        r"^ADD --checksum=sha256:(\w+) \$\{MODEL}/(\S+) /(\S+)", DOCKERFILE, re.MULTILINE
    ):
        content = (
            (cache / path).read_bytes()
            if (cache / path).exists()
            else urllib.request.urlopen(f"{source}/{path}").read()
        )
        assert hashlib.sha256(content).hexdigest() == checksum
        (folder / target).mkdir(parents=True, exist_ok=True)
        (folder / target / Path(path).name).write_bytes(content)
    place = re.search(r"^COPY --from=model .* /model (\S+)", DOCKERFILE, re.MULTILINE)[1]
    settings = re.findall(r"^ENV (\w+)=(.+)", DOCKERFILE, re.MULTILINE)
    return {name: value.replace(place, str(folder / "model")) for name, value in settings}
