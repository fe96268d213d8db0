"""What `modstream erase` does and prints."""

from collections.abc import Iterator

from models.errors import ModstreamError
from stream.feedback import Erasure, Subject, feedback_sender
from stream.releases import SHIPPED, Releases, read_releases, version_of
from stream.review.store import erase_from
from stream.settings import Settings
from stream.shelf import Shelf
from trainer.feedback.origins import learned_from
from trainer.feedback.store import FeedbackStore


def erase(settings: Settings, subject: Subject, name: str) -> Iterator[str]:
    """Lines that say what is done, as it is done. It may be run again, and must be if it raises."""
    erasure = Erasure.of(subject, name)
    store = FeedbackStore.from_settings(settings)
    is_here = bool(store.files.names("feedback"))
    if is_here:
        gone = store.erase(erasure)
        posts = len({entry.feedback.post_id for entry in gone})
        yield f"Feedback store: removed {_counted(len(gone), 'verdict')} on {_counted(posts, 'post')}."
    else:
        yield "No feedback store is here. To see what is removed, run this with the trainer's store."

    queued = erase_from(settings, erasure)
    if subject == "moderator":
        yield f"Review queue on this machine: took the name off {_counted(queued, 'verdict')}."
    else:
        yield f"Review queue on this machine: removed {_counted(queued, 'post')}."

    try:
        with feedback_sender(settings) as send:
            send(erasure)
        releases = read_releases(settings)
    except ModstreamError as error:
        raise ModstreamError(f"other machines may not have been told, so run this again: {error}") from None
    yield f"Review pages and trainers elsewhere will do the same when they read {settings.feedback_topic}."

    if is_here:
        yield from _models(learned_from(store.files, erasure.hash), releases, Shelf.from_settings(settings))
    yield "Not removed: Kafka's own records, which go by the topics' retention."
    if settings.redis_url and subject != "moderator":
        yield f"Redis holds no id or text, only scores and edits, for at most {settings.cache_seconds} s."


def _models(versions: list[str], releases: Releases, shelf: Shelf) -> Iterator[str]:
    current, stored = version_of(releases.current), set(shelf.versions())
    yield "Models that learned from it:" + ("" if versions else " none.")
    for version in versions:
        yield f"  {version}: " + (
            "serving" if version == current else "stored" if version in stored else "pruned"
        )
    if current in versions:
        clean = next(
            each for each in map(version_of, releases.standing) if each in {None, *stored} - {*versions}
        )
        yield f"The next round should replace it. If not: modstream model promote {clean or SHIPPED}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
