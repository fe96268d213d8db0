from stream.metrics import Metrics
from tests.worker.rig import ROOT


def test_the_manual_gives_each_metric_with_its_advice():
    page = (ROOT / "docs" / "operating.md").read_text()
    ours = [metric for metric in Metrics().registry.collect() if metric.name.startswith("modstream_")]
    assert len(ours) == page.count("\n| `modstream_")
    for metric in ours:
        name = metric.name + "_total" * (metric.type == "counter")
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{name}` ")]
        assert row.endswith(f"| {metric.documentation} |")
