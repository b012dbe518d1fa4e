import json
import re
import subprocess

import httpx

from tests.support import ROOT, eventually, free_port, listening, program, synthetic

PROMETHEUS = ROOT / "deploy/prometheus"


def test_every_alert_fires_when_it_should():
    promtool = program("promtool", "prometheus")
    subprocess.run([promtool, "check", "config", PROMETHEUS / "prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", PROMETHEUS / "alerts.test.yml"], check=True)
    tested = re.findall(r"alertname: (\w+)", (PROMETHEUS / "alerts.test.yml").read_text())
    assert re.findall(r"alert: (\w+)", (PROMETHEUS / "alerts.yml").read_text()) == tested


def test_prometheus_scrapes_a_replica_and_every_dashboard_query_has_data(deploy, spawn, tmp_path):
    prometheus, deployment, port = (
        program("prometheus", "prometheus"),
        deploy('models.text.positive = "spam"'),
        free_port(),
    )
    replica = deployment.replica().ready()
    replica.stop()  # which writes a snapshot
    replica.start().ready()
    deployment.send(synthetic(600))
    config = (
        (PROMETHEUS / "prometheus.yml")
        .read_text()
        .replace("15s", "1s")
        .replace("alerts.yml", str(PROMETHEUS / "alerts.yml"))
    )
    (tmp_path / "prometheus.yml").write_text(config.replace("streamnb:8470", f"127.0.0.1:{replica.port}"))
    spawn(
        prometheus,
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
        cwd=tmp_path,
    )
    eventually(lambda: listening(port))

    def has_data(query):
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": query}, trust_env=False)
        return answer.status_code == 200 and answer.json()["data"]["result"]

    panels = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    queries += re.findall(r"streamnb_\w+", (PROMETHEUS / "alerts.yml").read_text())
    for query in queries:
        eventually(lambda: has_data(query), 40)  # noqa: B023
    metrics = replica.http.get("/metrics").text
    subprocess.run([program("promtool", "prometheus"), "check", "metrics"], input=metrics, text=True, check=True)
    documented = (ROOT / "docs/metrics.md").read_text()
    assert [
        name for name in re.findall(r"# TYPE streamnb_(?!process)(\w+)", metrics) if f"`{name}`" not in documented
    ] == []


def test_the_systemd_unit_verifies(tmp_path):
    unit = tmp_path / "streamnb.service"
    unit.write_text((ROOT / "deploy/streamnb.service").read_text().replace("=/opt/streamnb/bin/streamnb", "=/bin/true"))
    done = subprocess.run([program("systemd-analyze", "systemd"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "streamnb" in done.stderr) == (0, False), done.stderr
