from kafka.admin import ConfigResource

from stream.kafka import admin
from stream.settings import load_settings
from stream.topics import create_topics, describe_topics, layout
from tests.tools import fails, succeeds


def states(output):
    return {line.split()[0]: line.split()[-3:] for line in output.splitlines()[1:]}


def test_create_makes_every_topic_and_is_safe_to_repeat(kafka_env, prefix):
    assert [row[-1] for row in states(succeeds("topics", "list")).values()] == ["missing"] * 6
    first = states(succeeds("topics", "create", "--partitions", 2))
    again = states(succeeds("topics", "create", "--partitions", 5))
    partitions = {f"{prefix}posts.{name}": "2" for name in ("raw", "labelled", "flagged", "dead", "feedback")}
    partitions[f"{prefix}models.releases"] = "1"
    assert first == {name: [count, "1", "created"] for name, count in partitions.items()}
    assert again == {name: [count, "1", "exists"] for name, count in partitions.items()}


def test_only_the_releases_are_compacted(settings_with_topics):
    names = [topic.name for topic in describe_topics(settings_with_topics)]
    with admin(settings_with_topics) as client:
        found = client.describe_configs(
            [ConfigResource("topic", name) for name in names], config_filter="all"
        )
    compacted = [name for name in names if found["topic"][name]["cleanup.policy"]["value"] == "compact"]
    assert compacted == [settings_with_topics.releases_topic]


def test_a_platforms_own_input_topic_is_left_alone(kafka_env, prefix):
    settings = load_settings(input_topics=f"{prefix}comments")
    with admin(settings) as client:
        client.create_topics({f"{prefix}comments": {"num_partitions": 2}}, wait_for_metadata=True)
    assert f"{prefix}comments" not in create_topics(settings, partitions=1)
    assert describe_topics(settings)[0].partitions == 2


def test_three_replicas_survive_one_broker_and_fewer_stay_writable():
    in_sync = [layout("labelled", 6, replicas)["configs"]["min.insync.replicas"] for replicas in (1, 2, 3)]
    assert in_sync == ["1", "1", "2"]


def test_more_replicas_than_brokers_is_one_line(kafka_env):
    assert "replication factor" in fails("topics", "create", "--replicas", 3)
