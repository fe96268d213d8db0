"""Creates and describes the pipeline's topics."""

from dataclasses import dataclass
from typing import Any

from kafka import errors

from models.errors import ModstreamError
from stream import kafka
from stream.settings import Settings, TopicSettings

PARTITIONS = 6
REPLICAS = 3


@dataclass(frozen=True)
class Topic:
    name: str
    role: str
    # `exists`, or with no partitions and no replicas, `missing` or `no access`.
    state: str
    partitions: int
    replicas: int


def roles(settings: TopicSettings) -> dict[str, str]:
    """What each topic is for, by its name."""
    return dict.fromkeys(settings.input_topics, "input") | {
        settings.labelled_topic: "labelled",
        settings.flagged_topic: "flagged",
        settings.dead_topic: "dead letters",
        settings.feedback_topic: "feedback",
        settings.releases_topic: "releases",
    }


def output_topic(settings: TopicSettings, wanted: str) -> str:
    """The name of the topic that `wanted` stands for, which is a short word or that name itself."""
    names = {
        "labelled": settings.labelled_topic,
        "flagged": settings.flagged_topic,
        "dead": settings.dead_topic,
    }
    if wanted in names.values():
        return wanted
    if wanted not in names:
        raise ModstreamError(f"{wanted!r} is not an output topic: give labelled, flagged or dead")
    return names[wanted]


def describe_topics(settings: Settings) -> list[Topic]:
    with kafka.admin(settings) as admin:
        found = {topic["name"]: topic for topic in admin.describe_topics(list(roles(settings)))}
    topics = []
    for name, role in roles(settings).items():
        replicas = [len(each["replica_nodes"]) for each in found[name]["partitions"]]
        denied = found[name]["error_code"] == errors.TopicAuthorizationFailedError.errno
        state = "no access" if denied else "exists" if replicas else "missing"
        topics.append(Topic(name, role, state, len(replicas), min(replicas, default=0)))
    return topics


def create_topics(settings: Settings, partitions: int = PARTITIONS, replicas: int | None = None) -> list[str]:
    """Creates the topics that are missing, waits until they can be used, and returns their names.

    A topic that exists is never changed. `replicas` is three by default, or fewer on fewer brokers.
    """
    with kafka.admin(settings) as admin:
        # Brokers that are down count: a topic made during a restart must not stay less safe for good.
        replicas = replicas or min(REPLICAS, len(admin.describe_cluster()["brokers"]))
        existing = set(admin.list_topics())
        wanted = {
            name: layout(role, partitions, replicas)
            for name, role in roles(settings).items()
            if name not in existing
        }
        if not wanted:
            return []
        created = []
        for result in admin.create_topics(wanted, raise_errors=False)["topics"]:
            error = errors.for_code(result["error_code"])
            if error is errors.NoError:
                created.append(result["name"])
            elif error is not errors.TopicAlreadyExistsError:
                why = " ".join((result["error_message"] or error.__name__).split())
                raise ModstreamError(f"cannot create the topic {result['name']}: {why}")
        admin.wait_for_topics(wanted, timeout_ms=30_000)
        return created


def layout(role: str, partitions: int, replicas: int) -> dict[str, Any]:
    # With three replicas, a write is on two before it counts and one broker may still be down.
    configs = {"min.insync.replicas": "2" if replicas >= 3 else "1"}
    if role == "releases":
        partitions = 1
        configs["cleanup.policy"] = "compact"
    return {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
