"""Keeps a labeller on the current release."""

import math
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from models.errors import ModstreamError
from models.moderator import Moderator
from stream import logs, recent
from stream.labeller import HARMLESS_POST, Labeller
from stream.metrics import LabellingMetrics
from stream.releases import Release, Releases, read_releases, version_of
from stream.settings import Settings
from stream.shelf import Shelf
from stream.store import LIST_SECONDS

log = structlog.get_logger()

# A refused release is tried again, since the store may only have been away: soon, and then less often.
FIRST_RETRY_SECONDS = 2.0
LAST_RETRY_SECONDS = 60.0
# Between them they run every stage of the network.
WARM_UP = [HARMLESS_POST, "shut up, u 1d10t", "I will find you and hurt you, you worthless moron. " * 40]


@contextmanager
def following(settings: Settings, metrics: LabellingMetrics) -> Iterator[Labeller]:
    """A labeller that has the current release from the start, and each later one from its next batch.

    Entering blocks, cannot be done on an event loop, and raises ModstreamError if the topic cannot be read.
    After that nothing is raised. If `settings.model` pins a bundle, neither Kafka nor the store is asked.
    """
    follower = None if settings.model else _Follower(settings, metrics)
    labeller = follower.labeller if follower else Labeller.from_settings(settings)
    metrics.describe(labeller)
    model = labeller.moderator
    log.info("model loaded", model=model.version, engine=model.engine_name, device=model.device)
    if not follower:
        yield labeller
        return
    thread = threading.Thread(target=follower.follow, name="releases", daemon=True)
    thread.start()
    try:
        yield labeller
    finally:
        follower.stopping.set()
        # Not for ever: it may be waiting on a broker or a store that is away.
        thread.join(2)


def released_labeller(settings: Settings) -> Labeller:
    """On the pinned bundle, or else the release that is current now. Raises ModstreamError."""
    if settings.model:
        return Labeller.from_settings(settings)
    current = read_releases(settings).current
    return Labeller.from_settings(settings, load_release(settings, Shelf.from_settings(settings), current))


def load_release(settings: Settings, shelf: Shelf, release: Release | None) -> Moderator:
    """Fetches, verifies and warms up. Raises ModstreamError."""
    if release is None:
        return warmed_up(settings, None)
    with shelf.open(release.model, release.sha256) as bundle:
        return warmed_up(settings, bundle.folder)


def warmed_up(settings: Settings, folder: Path | None) -> Moderator:
    """Raises ModstreamError for a bundle that cannot score, as one may be whose hashes are all right."""
    try:
        moderator = Moderator.load(folder, settings.device, settings.threads)
        risks = [verdict["scores"]["risk"] for verdict in moderator.moderate(WARM_UP)]
    except KeyboardInterrupt, SystemExit, ModstreamError:
        raise
    except BaseException as error:  # A panic in a Rust library is no Exception.
        raise ModstreamError(f"the model cannot be run ({type(error).__name__})") from None
    if not all(map(math.isfinite, risks)):
        raise ModstreamError("the model gives scores that are not numbers")
    return moderator


class _Follower:
    def __init__(self, settings: Settings, metrics: LabellingMetrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._shelf = Shelf.from_settings(settings)
        self._refused: set[Hashable] = set()
        self._wait = FIRST_RETRY_SECONDS
        self._retry_at = math.inf
        self.stopping = threading.Event()
        releases = read_releases(settings)
        self._serving, moderator = self._first_model(releases)
        self.labeller = Labeller.from_settings(settings, moderator)
        self._take_stock(releases)

    def _first_model(self, releases: Releases) -> tuple[Release | None, Moderator]:
        """If the current release is refused, the one that the running workers have kept."""
        deadline = time.monotonic() + LIST_SECONDS
        for release in releases.standing:
            if release is None or time.monotonic() > deadline:
                break
            if moderator := self._load(release):
                return release, moderator
        return None, load_release(self._settings, self._shelf, None)

    def follow(self) -> None:
        """Reads the whole topic again at each new record, so that every reader comes to the same state."""
        while not self.stopping.is_set():
            try:
                for records in recent.tail(self._settings, self._settings.releases_topic, 1, follow=True):
                    if self.stopping.is_set():
                        return
                    if records or time.monotonic() >= self._retry_at:
                        self._catch_up(read_releases(self._settings))
            except Exception as error:
                why = {"why": str(error)} if isinstance(error, ModstreamError) else logs.describe(error)
                log.warning("cannot read the releases; trying again", **why)
                self._metrics.release_behind.set(1)
                self._put_off()
                self.stopping.wait(FIRST_RETRY_SECONDS)

    def _catch_up(self, releases: Releases) -> None:
        if not self._serves(releases.current) and (moderator := self._load(releases.current)):
            log.info("model swapped", model=moderator.version, was=self.labeller.moderator.version)
            self._serving = releases.current
            self.labeller.moderator = moderator
            self._metrics.model_swaps.inc()
        self._take_stock(releases)

    def _take_stock(self, releases: Releases) -> None:
        for offset in releases.unreadable:
            self._refuse(offset, offset=offset, why="the record is no release, or needs a newer modstream")
        if self._serves(releases.current):
            self._wait, self._retry_at = FIRST_RETRY_SECONDS, math.inf
        else:
            self._put_off()
        self._metrics.release_behind.set(bool(releases.unreadable) or not self._serves(releases.current))
        self._metrics.describe(self.labeller)

    def _serves(self, release: Release | None) -> bool:
        return (release and release.sha256) == (self._serving and self._serving.sha256)

    def _put_off(self) -> None:
        self._retry_at = time.monotonic() + self._wait
        self._wait = min(2 * self._wait, LAST_RETRY_SECONDS)

    def _load(self, release: Release | None) -> Moderator | None:
        try:
            return load_release(self._settings, self._shelf, release)
        except ModstreamError as error:
            self._refuse(release, model=version_of(release), why=str(error))
            return None

    def _refuse(self, what: Hashable, **details: object) -> None:
        if what not in self._refused:
            self._refused.add(what)
            self._metrics.releases_refused.inc()
            log.error("release refused", **details)
