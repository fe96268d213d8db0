"""The releases topic, which says what model is to serve. All of it blocks."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, NamedTuple, Self

from kafka.consumer.fetcher import ConsumerRecord
from pydantic import AwareDatetime, BaseModel, StringConstraints, ValidationError, model_validator

from models.errors import ModstreamError
from stream import kafka, recent
from stream.settings import Settings
from stream.shelf import VERSION, Shelf, manifest_hash

# `release` is the trainer's. The others are a person's.
Action = Literal["release", "promote", "rollback"]
Version = Annotated[str, StringConstraints(pattern=f"^{VERSION}$")]
# What people call the model in the package. In code and in records it is None.
SHIPPED = "shipped"


class Superseded(ModstreamError):
    """What a candidate was compared with no longer serves, or a person has rolled the candidate back."""


class Release(NamedTuple):
    model: str
    sha256: str
    at: datetime


class Announcement(BaseModel):
    """A record of the topic. It names no place: a reader looks in its own store."""

    schema_version: Literal[1]
    action: Action
    model: Version | None
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")] | None
    replaces: Version | None
    at: AwareDatetime

    @model_validator(mode="after")
    def _check_hash(self) -> Self:
        if bool(self.model) != bool(self.sha256):
            raise ValueError("a model comes with its hash")
        return self

    @property
    def key(self) -> str:
        """Compaction keeps the last of each action on each model, which is all that `Releases` needs."""
        return f"{self.action}:{(self.replaces if self.action == 'rollback' else self.model) or SHIPPED}"

    @property
    def release(self) -> Release | None:
        return Release(self.model, self.sha256, self.at) if self.model and self.sha256 else None


class Releases:
    """What the topic's records come to. Where a release is None, it is the shipped model."""

    def __init__(self, records: Iterable[ConsumerRecord]) -> None:
        self.history: list[Announcement] = []
        self.rolled_back: dict[str, datetime] = {}
        # The offsets of the records that could not be read, since the last one that could.
        self.unreadable: list[int] = []
        for record in records:
            try:
                self._add(Announcement.model_validate_json(record.value))
            except ValidationError:
                self.unreadable.append(record.offset)
        standing: dict[str | None, Release | None] = {}
        for each in reversed(self.history):
            if each.model not in self.rolled_back:
                standing.setdefault(each.model, each.release)
        # The current release, and then each that one more rollback would bring back.
        self.standing = [*standing.values(), None, None]
        self.current, self.previous = self.standing[:2]

    @property
    def protected(self) -> set[str]:
        """The versions that must not be pruned."""
        return {release.model for release in (self.current, self.previous) if release}

    def _add(self, announcement: Announcement) -> None:
        self.history.append(announcement)
        self.unreadable.clear()
        if announcement.action == "rollback" and announcement.replaces:
            self.rolled_back[announcement.replaces] = announcement.at
        if announcement.action == "promote" and announcement.model:
            self.rolled_back.pop(announcement.model, None)


def read_releases(settings: Settings) -> Releases:
    """Reads the topic to its end, outside any group. Only one partition has an order, so only it counts."""
    batches = recent.tail(settings, settings.releases_topic, None, follow=False)
    return Releases(each for batch in batches for each in batch if each.value and each.partition == 0)


def version_of(release: Release | None) -> str | None:
    return release.model if release else None


def announce(settings: Settings, shelf: Shelf, version: str, replaces: str | None) -> Release:
    """Releases a stored candidate that was found better than `replaces`. Raises `Superseded`."""

    def check(releases: Releases) -> None:
        if version in releases.rolled_back:
            raise Superseded(f"{version} was rolled back, so only `modstream model promote` releases it")
        _expect(releases, replaces)

    release = _publish(settings, shelf, "release", version, check).release
    assert release
    return release


def promote(settings: Settings, shelf: Shelf, version: str | None) -> Announcement:
    """Releases any stored bundle, even one that the gate refused or that was rolled back.

    Going back to an earlier model is a rollback, or the trainer would release what was left again.
    """
    now = read_releases(settings)
    goes_back = now.current and version in map(version_of, now.standing[1:])
    return _publish(settings, shelf, "rollback" if goes_back else "promote", version, lambda _: None)


def roll_back(settings: Settings, shelf: Shelf) -> Announcement:
    """Brings back the previous release, and marks the current one as rolled back."""
    before = read_releases(settings)
    if not before.current:
        raise ModstreamError("the shipped model is serving, so there is no release to roll back")
    current = before.current.model
    return _publish(
        settings, shelf, "rollback", version_of(before.previous), lambda now: _expect(now, current)
    )


def _expect(releases: Releases, version: str | None) -> None:
    if (current := version_of(releases.current)) != version:
        raise Superseded(f"{current or SHIPPED} has taken the place of {version or SHIPPED} meanwhile")


def _publish(
    settings: Settings, shelf: Shelf, action: Action, version: str | None, check: Callable[[Releases], None]
) -> Announcement:
    """Announces only what it has just read back whole from the store."""
    sha256 = None
    if version:
        with shelf.open(version) as bundle:
            sha256 = manifest_hash(bundle)
    with kafka.producer(settings) as producer:
        # Read as late as can be. If two publishers pass even so, every reader takes the second.
        releases = read_releases(settings)
        check(releases)
        announcement = Announcement(
            schema_version=1,
            action=action,
            model=version,
            sha256=sha256,
            replaces=version_of(releases.current),
            at=datetime.now(UTC),
        )
        value = announcement.model_dump_json().encode()
        producer.send(settings.releases_topic, value, announcement.key.encode(), partition=0).get()
    return announcement
