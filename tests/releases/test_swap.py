import itertools
import shlex

from models.bundle import SHIPPED, Bundle
from stream.releases import promote
from stream.shelf import Shelf
from tests.worker.rig import Outcome, until


def serves(worker, version):
    until(lambda: worker.metric("modstream_model_info", model=version), f"the worker serves {version}")


def test_a_release_and_a_rollback_from_s3_under_load_lose_no_post(new_rig, s3, strict, monkeypatch):
    rig = new_rig(partitions=1, model_store=s3.new_store(monkeypatch))
    shelf, shipped = Shelf.from_settings(rig.settings), Bundle.open(SHIPPED).version
    worker = rig.worker(redis_url=rig.redis.url)

    def repeat_a_post():
        rig.put({"id": "again", "text": "what a lovely day"})
        rig.settle()

    rig.load()
    repeat_a_post()
    promote(rig.settings, shelf, shelf.put(strict))
    serves(worker, strict.version)
    repeat_a_post()
    advice = rig.command("model", "rollback").stdout.splitlines()[-1]
    serves(worker, shipped)
    repeat_a_post()

    assert rig.compare() == Outcome(rig.sent + 3, 0, 0, {})
    events = sorted(rig.events(), key=lambda event: event["source"]["offset"])
    assert [model for model, _ in itertools.groupby(e["model"] for e in events)] == [
        shipped,
        strict.version,
        shipped,
    ]
    assert [e["decision"] for e in events if e["post"]["id"] == "again"] == ["allow", "review", "allow"]
    assert (worker.metric("modstream_model_swaps_total"), worker.metric("modstream_rebalances_total")) == (
        2,
        1,
    )
    assert worker.stop() == 0

    # The command that the rollback printed scores again all that the bad model scored.
    flags = shlex.split(advice)[2:]
    rig.worker(**{name[2:].replace("-", "_"): v for name, v in zip(flags[::2], flags[1::2], strict=True)})
    wrong = {event["source"]["offset"] for event in events if event["model"] == strict.version}
    until(
        lambda: wrong <= {event["source"]["offset"] for event in rig.events() if event["model"] == shipped},
        "each is scored again",
    )


def test_a_later_worker_serves_the_release_from_its_first_post(rig, strict):
    shelf = Shelf.from_settings(rig.settings)
    promote(rig.settings, shelf, shelf.put(strict))
    rig.send(20)
    rig.worker()
    rig.settle()
    assert [(event["model"], event["decision"]) for event in rig.events()] == [
        (strict.version, "review")
    ] * 20
