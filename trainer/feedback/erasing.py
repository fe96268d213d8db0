"""What `modstream erase` does and prints."""

from collections.abc import Iterator

from models.errors import ModstreamError
from stream.feedback import Erasure, Subject, feedback_sender
from stream.releases import read_releases, version_of
from stream.review.store import erase_from
from stream.settings import Settings
from stream.shelf import Shelf
from trainer.feedback.origins import learned_from
from trainer.feedback.store import FeedbackStore


def erase(settings: Settings, subject: Subject, name: str) -> Iterator[str]:
    """Lines that say what is done, as it is done. It may be run again, and must be if it raises."""
    erasure = Erasure.of(subject, name)
    store = FeedbackStore.from_settings(settings)
    gone = store.erase(erasure)
    posts = len({entry.feedback.post_id for entry in gone})
    yield f"Feedback store: removed {_counted(len(gone), 'verdict')} on {_counted(posts, 'post')}."

    queued = erase_from(settings, subject, name)
    if subject == "moderator":
        yield f"Review queue on this machine: took the name off {_counted(queued, 'verdict')}."
    else:
        yield f"Review queue on this machine: removed {_counted(queued, 'post')}."

    try:
        with feedback_sender(settings) as send:
            send(erasure)
        current = version_of(read_releases(settings).current)
    except ModstreamError as error:
        raise ModstreamError(f"other machines may not have been told, so run this again: {error}") from None
    yield f"Review pages and trainers elsewhere will do the same when they read {settings.feedback_topic}."

    stored = set(Shelf.from_settings(settings).versions())
    versions = learned_from(store.files, erasure.hash)
    yield "Models that learned from it:" + ("" if versions else " none.")
    for version in versions:
        yield f"  {version}: " + (
            "serving" if version == current else "stored" if version in stored else "pruned"
        )
    if current in versions:
        yield "The trainer's next round is to replace it. If that is refused: modstream model rollback"

    yield "Not removed: Kafka's own records, which go by the topics' retention."
    if settings.redis_url and subject != "moderator":
        yield f"Redis holds no id or text, only scores and edits, for at most {settings.cache_seconds} s."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
