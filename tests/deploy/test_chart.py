"""What the chart renders, and what a real API server makes of it."""

import json

import pytest
from chart import CHART, SERVICES, of_kind, pod_templates, render, variables
from programs import Failed, run

EVERYTHING = {
    "image": {"digest": "sha256:" + "a" * 64, "pullSecrets": ["registry"]},
    "database": {"caSecret": "database-ca", "ports": [6432]},
    "objectStore": {"workloadIdentity": True, "endpoint": "http://s3.storage:9000"},
    "auth": {"spiffeSecret": "spiffe"},
    "policy": "\ufeffapps:\r\n  - name: travel # {{ not a template }}\r\n",
    "quotas": [{"tenant": "acme", "calls_per_second": 5_000_000, "storage": "10GiB"}],
    "otlpEndpoint": "http://collector:4318",
    "settings": {"CTXSTORE_MAX_CONNECTIONS": 1_000_000, "CTXSTORE_CHAT_URL": "http://model/v1"},
    "secretSettings": {"CTXSTORE_CHAT_API_KEY": {"secret": "chat", "key": "key"}},
    "listenAddress": "[::]",
    "defaults": {
        "autoscaling": {"enabled": True},
        "podLabels": {"team": "agents"},
        "podAnnotations": {"prometheus.io/scrape": "true"},
        "nodeSelector": {"pool": "general"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "extraEnv": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "extraVolumes": [{"name": "roots", "configMap": {"name": "roots"}}],
        "extraVolumeMounts": [{"name": "roots", "mountPath": "/roots"}],
    },
    "services": {
        "session": {"autoscaling": {"enabled": False}, "replicas": 0, "settings": {"CTXSTORE_MAX_CONNECTIONS": 5}},
        "artifact": {"serviceAccountAnnotations": {"role": "bucket"}, "disruptionBudget": {"maxUnavailable": "25%"}},
    },
    "networkPolicy": {"scrapers": [], "egress": [{"ports": [{"port": 8200}]}]},
}
MESH = {
    "tls": {"enabled": False},
    "auth": {"secret": ""},
    "settings": {"CTXSTORE_JWT_ISSUER": "https://id.example.com"},
}


def submit(cluster, *objects):
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    return run("kubectl", "create", *flags, "-f", "-", env=cluster, input=listing)


def pod(template):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": template["metadata"] | {"name": "pod"},
        "spec": template["spec"],
    }


def release(cluster, values):
    # A hook's Job would never finish without a node.
    run(
        "helm",
        "upgrade",
        "--install",
        "--no-hooks",
        "ctxstore",
        CHART,
        "-f",
        "-",
        env=cluster,
        input=json.dumps(values),
    )


def test_the_defaults_are_redundant_and_hold_no_secret():
    run("helm", "lint", "--strict", CHART)
    objects = render()
    for kind in ("Deployment", "Service", "ServiceAccount", "PodDisruptionBudget"):
        assert tuple(of_kind(objects, kind)) == SERVICES
    assert of_kind(objects, "NetworkPolicy").keys() == {*SERVICES, "migrate"}
    assert not of_kind(objects, "Secret")
    for deployment in of_kind(objects, "Deployment").values():
        assert deployment["spec"]["replicas"] == 2
        assert deployment["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}
    for name, template in pod_templates(objects).items():
        assert template["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
        assert ("AWS_SECRET_ACCESS_KEY_FILE" in variables(template)) == (name == "artifact")
        assert "CTXSTORE_AWS_WORKLOAD_IDENTITY" not in variables(template)


def test_options_reach_the_objects():
    objects = render(EVERYTHING)
    session, memory, artifact = (variables(pod_templates(objects)[name]) for name in SERVICES)
    assert (session["CTXSTORE_MAX_CONNECTIONS"], memory["CTXSTORE_MAX_CONNECTIONS"]) == ("5", "1000000")
    assert artifact["CTXSTORE_AWS_WORKLOAD_IDENTITY"] == "true"
    assert "AWS_ACCESS_KEY_ID_FILE" not in artifact
    assert of_kind(objects, "HorizontalPodAutoscaler").keys() == {"memory", "artifact"}
    assert [item["spec"].get("replicas") for item in of_kind(objects, "Deployment").values()] == [0, None, None]
    config = of_kind(objects, "ConfigMap")["config"]["data"]
    assert config["policy.yaml"] == EVERYTHING["policy"]
    assert "calls_per_second: 5000000" in config["quotas.yaml"]
    policy = of_kind(objects, "NetworkPolicy")["artifact"]["spec"]
    assert [rule["ports"] for rule in policy["ingress"]] == [[{"port": 7410}]]
    opened = {port["port"] for rule in policy["egress"] for port in rule["ports"]}
    assert opened == {53, 80, 443, 4318, 6432, 7410, 8200, 9000}


def test_a_new_policy_restarts_the_pods_and_a_new_quota_does_not():
    before = pod_templates(render())["session"]
    assert pod_templates(render({"quotas": EVERYTHING["quotas"]}))["session"] == before
    assert pod_templates(render({"policy": "apps: []"}))["session"]["metadata"] != before["metadata"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replica": 3}, "replica"),
        ({"services": {"memory": {"replicas": "two"}}}, "replicas"),
        ({"services": {"sessions": {}}}, "sessions"),
        ({"objectStore": {"url": "my-bucket"}}, "url"),
        ({"database": {"password": "x"}}, "password"),
        ({"auth": {"secret": ""}}, "authenticate"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    with pytest.raises(Failed, match=cause):
        render(values)


@pytest.mark.parametrize("values", [{}, EVERYTHING, MESH], ids=["defaults", "everything", "mesh"])
def test_a_restricted_namespace_admits_the_release_and_its_pods(cluster, values):
    release(cluster, values)
    objects = render(values)
    submit(cluster, *(item for item in objects if "helm.sh/hook" in item["metadata"].get("annotations", {})))
    # The profile is enforced on pods, and not on what makes them.
    assert submit(cluster, *map(pod, pod_templates(objects).values())).count("created") == 4


def test_the_longest_release_name_gives_valid_names(cluster):
    submit(cluster, *render(release="r" * 53))


@pytest.mark.parametrize("broken", [{"runAsUser": 0}, {"seccompProfile": {"type": "Unconfined"}}])
def test_the_same_namespace_refuses_a_pod_that_breaks_the_profile(cluster, broken):
    with pytest.raises(Failed, match='is forbidden: violates PodSecurity "restricted'):
        submit(cluster, pod(pod_templates(render({"podSecurityContext": broken}))["migrate"]))
