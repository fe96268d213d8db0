import json
import math
import re
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from string import Template

import yaml

from deploy.local.servers import HOST, Server
from deploy.metrics_page import metrics_page
from tests.deploy.programs import ALERTS, COMPOSE, DASHBOARD, ROOT, find, run
from tests.tools import MODSTREAM
from tests.worker.rig import Rig, Worker, made_up, until

RULE_TESTS = Path(__file__).with_name("alerts_test.yml")
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


class Prometheus(Server):
    """With Compose's configuration, but for where the processes are and how often it asks them."""

    def __init__(self, folder, ports):
        super().__init__(folder, 0)
        config = yaml.safe_load((COMPOSE / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(ALERTS)]
        for job in config["scrape_configs"]:
            job.pop("dns_sd_configs", None)
            job["static_configs"] = [{"targets": [f"{HOST}:{ports[job['job_name']]}"]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    def _command(self):
        places = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        return [find("prometheus"), *places, f"--web.listen-address={HOST}:{self.port}"]

    def _answers(self):
        with suppress(OSError):
            return self.query("vector(1)")

    def query(self, expression):
        """The series that have a number."""
        found = ask(self.port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        return [each for each in found["data"]["result"] if math.isfinite(float(each["value"][1]))]


def ask(port, path, body=None):
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(
        f"http://{HOST}:{port}{path}", data, {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return json.load(response)


def test_the_metrics_page_is_current():
    assert (ROOT / "docs" / "metrics.md").read_text() == metrics_page()


def test_each_alert_fires_in_a_rule_test():
    run("promtool", "test", "rules", RULE_TESTS)
    expected = set(re.findall(r'alertname="(\w+)"', RULE_TESTS.read_text()))
    assert expected == {rule["alert"] for rule in RULES if "alert" in rule}


def test_composes_prometheus_configuration_is_valid(tmp_path):
    for file in (COMPOSE / "prometheus.yml", ALERTS):
        (tmp_path / file.name).write_text(file.read_text())
    assert f"{len(RULES)} rules found" in run("promtool", "check", "config", tmp_path / "prometheus.yml")


def test_every_query_of_the_dashboard_and_the_alerts_finds_data(kafka, redis_server, tmp_path):
    find("prometheus")
    dashboard = json.loads(DASHBOARD.read_text())
    with ExitStack() as stack:
        rig = stack.enter_context(Rig(kafka, redis_server, tmp_path, redis_url=redis_server.url))
        commands = ("worker", "trainer", "serve", "review")
        rig.workers += [
            Worker([*MODSTREAM, name], rig._env({}), tmp_path / f"{name}.log") for name in commands
        ]
        ports = {
            f"modstream-{name}": process.ready().logged("listening")[0]["port"]
            for name, process in zip(commands, rig.workers, strict=True)
        }
        prometheus = stack.enter_context(Prometheus(tmp_path / "prometheus", ports))
        rig.load(rate=20)

        # The installation is found as Grafana's variable finds it.
        [variable] = [each for each in dashboard["templating"]["list"] if each["name"] == "install"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        [series] = until(lambda: prometheus.query(metric), "the worker is scraped")
        install = re.fullmatch(variable["regex"].strip("/"), series["metric"][label])[1]
        panels = {
            Template(target["expr"]).substitute(install=install, __rate_interval="1m")
            for panel in dashboard["panels"]
            for target in panel.get("targets", [])
        }
        # The flag rate's baseline needs 15 minutes, so recorded series are left to the rule tests.
        selectors = set(re.findall(r"(?<![\w:])\w+\{.*?\}", " ".join(rule["expr"] for rule in RULES)))
        assert min(len(panels), len(selectors)) > 15
        empty = panels | selectors

        def all_have_data():
            ask(ports["modstream-serve"], "/v1/moderate", made_up(1))
            empty.difference_update([query for query in empty if prometheus.query(query)])
            return not empty

        with suppress(TimeoutError):
            until(all_have_data, "every query has data")
        assert empty == set()
        assert {each["value"][1] for each in prometheus.query("up")} == {"1"}
        assert prometheus.query('ALERTS{alertstate="firing"}') == []
        [rules] = ask(prometheus.port, "/api/v1/rules")["data"]["groups"]
        assert {rule["health"] for rule in rules["rules"]} == {"ok"}
