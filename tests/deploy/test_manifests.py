"""The manifests for Kubernetes and Compose keep what a replica needs, and run a broker that works."""

import re

import yaml

from tests.support import ROOT


def test_each_replica_in_kubernetes_keeps_its_state_folder_through_a_rollout():
    (replicas,) = (
        each["spec"]
        for each in yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
        if each["kind"] == "StatefulSet"
    )
    (container,) = replicas["template"]["spec"]["containers"]
    mounted = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
    state = re.search(r"STREAMNB_STATE=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    (volume,) = (name for path, name in mounted.items() if state.startswith(path))
    assert volume in [claim["metadata"]["name"] for claim in replicas["volumeClaimTemplates"]]


def test_compose_runs_the_kafka_that_the_tests_run(broker):
    image = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["kafka"]["image"]
    assert image == f"apache/kafka:${{KAFKA_VERSION:-{(broker.folder / 'kafka.version').read_text().strip()}}}"
