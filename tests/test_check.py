import re

import redis

from stream.events import FLAGGED
from stream.kafka import admin
from stream.labeller import Labeller
from stream.topics import roles
from tests.tools import fails, modstream, read, succeeds, write

POSTS = [
    {"id": "1", "text": "thanks, see you on Monday"},
    {"id": "2", "text": "you are a worthless moron"},
    {"id": "3", "text": "my zucchini came up well this year"},
]


def count(report, row):
    return int(re.search(rf"^ *{row} +(\d+) ", report, re.MULTILINE)[1])


def test_the_report_predicts_each_outcome_and_leaves_no_trace(
    kafka, redis_server, settings_with_topics, monkeypatch
):
    settings = settings_with_topics
    monkeypatch.setenv("MODSTREAM_REDIS_URL", redis_server.url)
    others = [b"{broken", b"{", None, {"id": "4", "kind": "like", "email": "ann@example.com"}]
    write(kafka, settings.input_topics[0], [*POSTS, *others])
    report = succeeds("check", "--filter", "kind != 'like'")

    events = Labeller.from_settings(settings).label(POSTS).events
    assert count(report, "flagged") == sum(event["decision"] in FLAGGED for event in events)
    rows = (
        "labelled",
        "not valid JSON",
        "skipped by the filter",
        "tombstones",
        "text +string",
        "email +string",
    )
    assert [count(report, row) for row in rows] == [3, 2, 1, 1, 3, 1]
    assert "ann@example.com" not in report
    assert sum(len(read(kafka, topic)) for topic in roles(settings)) == 7
    with admin(settings) as client, redis.Redis.from_url(redis_server.url) as cache:
        assert settings.group not in str(client.list_groups())
        assert cache.dbsize() == 0


def test_a_wrong_mapping_fails_with_flags_that_mend_it(kafka, settings_with_topics):
    record = {"user_id": 5, "\x1b[2J": 1, "comment": {"uuid": "c1", "lang": "en", "body": "what a fine day"}}
    write(kafka, settings_with_topics.input_topics[0], [record])
    result = modstream("check")
    assert result.returncode == 1
    assert "\x1b" not in result.stdout
    flags = result.stderr.split("try ")[1].split()
    assert flags == ["--id-field", "comment.uuid", "--text-field", "comment.body"]
    assert count(succeeds("check", *flags), "labelled") == 1


def test_only_the_newest_records_are_sampled(kafka, settings_with_topics):
    write(kafka, settings_with_topics.input_topics[0], [b"old", b"old", *POSTS], partition=0)
    report = succeeds("check", "--sample", 3)
    assert (count(report, "labelled"), count(report, "dead letters")) == (3, 0)


def test_another_policy_shows_the_posts_that_it_decides_differently(kafka, settings_with_topics, tmp_path):
    write(kafka, settings_with_topics.input_topics[0], POSTS)
    (tmp_path / "policy.toml").write_text('[terms]\nblock = ["zucchini"]\n')
    differences = succeeds("check", "--against-policy", tmp_path / "policy.toml").split("\n\n", 3)[3]
    assert "1 of 3 posts would be decided differently" in differences
    assert "to block: 1" in differences
    assert "zucchini came up" in differences
    assert "Monday" not in differences


def test_a_bundle_that_is_not_one_is_one_line(kafka, settings_with_topics, tmp_path):
    write(kafka, settings_with_topics.input_topics[0], POSTS)
    assert str(tmp_path) in fails("check", "--against-model", tmp_path)


def test_an_empty_topic_is_one_line(settings_with_topics):
    assert "no records" in fails("check")
