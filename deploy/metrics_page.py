"""Generates the page of metrics and alerts: `python -m deploy.metrics_page > docs/metrics.md`."""

from pathlib import Path

import yaml
from prometheus_client import CollectorRegistry
from prometheus_client.metrics import MetricWrapperBase

from stream.metrics import LabellingMetrics, Metrics
from stream.review.metrics import ReviewMetrics
from stream.web.metrics import HttpMetrics
from trainer.feedback.metrics import TrainerMetrics

ALERTS = Path(__file__).parent / "helm" / "monitoring" / "alerts.yml"
INTRODUCTION = """\
# Metrics and alerts

<!-- Generated: python -m deploy.metrics_page > docs/metrics.md -->

`worker`, `trainer`, `serve` and `review` each answer `/metrics` on their own port, with no token. No metric
holds anything of a post. On Linux, Prometheus's `process_` metrics are there too.
[Deploying](deploying.md#dashboard-and-alerts) says how to install the dashboard and the alerts.

## Alerts

| alert | severity | after | what is wrong | what to do |
|---|---|---|---|---|"""


def metrics_page() -> str:
    shared = _rows(LabellingMetrics().registry)
    sections = {
        "`worker` and `serve`": shared,
        "`worker`": [row for row in _rows(Metrics().registry) if row not in shared],
        "`serve`": [row for row in _rows(HttpMetrics().registry) if row not in shared],
        "`trainer`": _rows(TrainerMetrics().registry),
        "`review`": _rows(ReviewMetrics().registry),
    }
    lines = [INTRODUCTION, *_alerts()]
    for commands, rows in sections.items():
        lines += ["", f"## Metrics of {commands}", "", "| name | type | labels | meaning, and what to do |"]
        lines += ["|---|---|---|---|", *rows]
    return "\n".join(lines) + "\n"


def _alerts() -> list[str]:
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    return [
        f"| `{rule['alert']}` | {rule['labels']['severity']} | {rule.get('for', '')} "
        f"| {rule['annotations']['summary']} | {rule['annotations']['description']} |"
        for rule in rules
        if "alert" in rule
    ]


def _rows(registry: CollectorRegistry) -> list[str]:
    # The library has no public way to ask for the labels of a metric that has no sample yet.
    ours = [each for each in registry._collector_to_names if isinstance(each, MetricWrapperBase)]
    return [
        f"| `{metric.name}{'_total' * (metric.type == 'counter')}` | {metric.type} "
        f"| {', '.join(collector._labelnames)} | {metric.documentation} |"
        for collector in ours
        for metric in collector.describe()
    ]


if __name__ == "__main__":
    print(metrics_page(), end="")
