"""One round: choose the feedback, fit a candidate, put it to the gate, and release it or say why not."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import structlog

from models.bundle import SHIPPED, Bundle
from models.errors import ModstreamError
from stream import logs
from stream.following import load_release, warmed_up
from stream.releases import Release, Releases, Superseded, announce, read_releases, version_of
from stream.settings import Settings
from stream.shelf import Shelf
from stream.store import Missing
from trainer.feedback import gate
from trainer.feedback.cases import Case, sample, to_cases
from trainer.feedback.news import find_news
from trainer.feedback.origins import Origin, read_origin, shortened, write_origin
from trainer.feedback.outliers import flag_everything
from trainer.feedback.replay import read_traffic, sort_traffic
from trainer.feedback.report import Decision, Findings, Report, Used
from trainer.feedback.scoring import Scorer
from trainer.feedback.store import Entry, FeedbackStore
from trainer.feedback.twins import is_held_out, twin_key

log = structlog.get_logger()

# Posts. These bound a round's time, however much feedback there is.
_MOST_CONSIDERED, _MOST_TRAINED, _MOST_HELD_OUT = 20_000, 5000, 4000


class Round:
    """For one use. It changes nothing until the candidate has passed, and is safe to kill at any point."""

    def __init__(
        self,
        settings: Settings,
        store: FeedbackStore,
        shelf: Shelf,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self._settings = settings
        self._as_served = settings.model_copy(update={"device": "cpu"})
        self._store = store
        self._shelf = shelf
        self._on_step = on_step
        self._report = Report(started_at=datetime.now(UTC))
        self._report_name: str | None = None

    def run(self) -> Report:
        """Whatever goes wrong is reported as `failed`. Raises ModstreamError if no report can be written."""
        try:
            with TemporaryDirectory(prefix="modstream-") as folder:
                self._run(Path(folder))
        except ModstreamError as error:
            self._decide("failed", str(error))
        except Exception as error:
            log.error("unexpected error", **logs.describe(error))
            self._decide("failed", f"an unexpected {type(error).__name__}: its stack is in the log")
        return self._report

    def _run(self, folder: Path) -> None:
        report = self._report
        releases = read_releases(self._settings)
        base = Bundle.open(self._settings.model or SHIPPED)
        serving = read_origin(self._store.files, version_of(releases.current))
        # A model that learned from what is now erased must go, even for one that is no better.
        is_tainted = bool(serving and serving.learned_from(self._store.erased))
        report.base, report.serving = base.version, version_of(releases.current)
        if is_tainted:
            report.reasons.append(
                "the current model learned from something erased, so the base model is the bar"
            )

        entries = self._usable(releases)
        digest = _digest(base, entries)
        if serving and serving.digest == digest and not is_tainted:
            return self._decide("refused", "the current model has learned from just this feedback")
        before = Scorer(warmed_up(self._as_served, base.folder), self._on_step)
        cases = self._credible(entries, before)
        held_out = [case for case in cases if is_held_out(case.text)]
        report.feedback.held_out_posts = len(held_out)
        if (evidence := sum(case.weight for case in held_out)) < gate.LEAST_EVIDENCE:
            return self._decide(
                "refused",
                f"too little evidence: {int(evidence)} held-out posts' worth of {gate.LEAST_EVIDENCE} needed",
            )

        from trainer.feedback.candidate import choose_device, make_candidate

        device = choose_device(self._settings)
        report.device = device.type
        log.info("round started", base=base.version, posts=len(cases), device=device.type)
        rng = Random(0)
        current = self._rival(None if is_tainted else releases.current) or before
        report.compared_with = current.moderator.version
        held_out = sample(held_out, _MOST_HELD_OUT, rng)
        trained = _to_train_on(cases, held_out, before, rng)
        news = find_news(trained, before)
        judged = [entry.feedback.text for entry in self._store.entries() if not entry.feedback.withdrawn]
        traffic = sort_traffic(read_traffic(self._settings), judged, news, self._store.erased, rng)
        report.feedback.trained_posts, report.feedback.new_insults = len(trained), len(news.insults)
        report.feedback.replayed_traffic = len(traffic.replayed)
        report.feedback.resembling_traffic = len(traffic.resembling)

        texts = [post.text for post in traffic.replayed]
        vocabulary = before.moderator.vocabulary
        candidate = make_candidate(base, vocabulary, trained, texts, news, device, folder, self._on_step)
        after = Scorer(warmed_up(self._as_served, candidate.folder), self._on_step)
        report.findings = gate.measure(after, current, before, held_out, traffic)
        if objections := list(gate.objections(report.findings, self._settings.flag_rise_limit)):
            return self._decide("refused", *objections)

        report.reasons += gate.merits(report.findings)
        origin = Origin(
            since=serving.until if serving else 0,
            until=report.feedback.stored_until,
            digest=digest,
            subjects=shortened(
                each
                for subjects in [*(c.subjects for c in trained), *(p.subjects for p in traffic.replayed)]
                for each in subjects
            ),
        )
        is_foreign = not serving and report.compared_with != base.version
        return self._release(candidate, origin, self._why_hold(report.findings, is_foreign))

    def _rival(self, release: Release | None) -> Scorer | None:
        try:
            return (
                Scorer(load_release(self._as_served, self._shelf, release), self._on_step)
                if release
                else None
            )
        except Missing:
            self._report.reasons.append("the current model is not in the store, so the base model is the bar")
            return None

    def _why_hold(self, findings: Findings, is_foreign: bool) -> str | None:
        """What is for a person to decide."""
        if not self._settings.auto_release:
            return "auto_release is off"
        if is_foreign:
            return "it would replace a model of your own (to build on that, make it the trainer's `model`)"
        if findings.redefined > gate.MOST_REDEFINED:
            return f"it flags {findings.redefined:.0%} more of all traffic, for disputed ordinary words"
        return None

    def _usable(self, releases: Releases) -> list[Entry]:
        """Without the verdicts that were new to a rolled-back model, or the next would be its like."""
        self._store.refresh()
        stored = self._store.entries()
        entries = [entry for entry in stored if not entry.feedback.withdrawn]
        used = self._report.feedback = Used(
            verdicts=len(entries),
            erasures=len(self._store.erased),
            stored_until=max((entry.stored_at for entry in stored), default=0),
            moderators=len({entry.feedback.moderator for entry in entries}),
        )
        for version in sorted(releases.rolled_back.keys() - set(self._settings.trust_rolled_back)):
            if origin := read_origin(self._store.files, version):
                kept = [entry for entry in entries if not origin.since < entry.stored_at <= origin.until]
                if aside := len(entries) - len(kept):
                    self._report.reasons.append(
                        f"{aside:,} verdicts set aside, as {version} was rolled back; see trust_rolled_back"
                    )
                used.set_aside += aside
                entries = kept
        return entries

    def _credible(self, entries: list[Entry], base: Scorer) -> list[Case]:
        cases = to_cases(entries, self._settings.moderator_limit)
        if not cases or not (names := flag_everything(sample(cases, _MOST_CONSIDERED, Random(0)), base)):
            return cases
        kept = [entry for entry in entries if entry.feedback.moderator not in names]
        self._report.feedback.set_aside += (aside := len(entries) - len(kept))
        self._report.reasons.append(
            f"{aside:,} verdicts set aside, from {len(names)} who alone flagged nearly every harmless post"
        )
        return to_cases(kept, self._settings.moderator_limit)

    def _release(self, candidate: Bundle, origin: Origin, why_hold: str | None) -> None:
        """The origin goes first, so that no stored bundle is without one; the announcement goes last."""
        write_origin(self._store.files, candidate.version, origin)
        self._report.model = version = self._shelf.put(candidate)
        self._decide("passed")
        self._store.refresh()
        if origin.learned_from(self._store.erased):
            self._decide("superseded", "something that it learned from was erased meanwhile")
        elif why_hold:
            self._decide("held", f"{why_hold}: `modstream model promote {version}` releases it")
        else:
            try:
                announce(self._settings, self._shelf, version, replaces=self._report.serving)
            except Superseded as error:
                self._decide("superseded", str(error))
            else:
                self._decide("released")
        try:
            self._shelf.prune(read_releases(self._settings).protected, self._settings.keep_models)
        except ModstreamError as error:
            log.warning("cannot prune old models", why=str(error))

    def _decide(self, decision: Decision, *reasons: str) -> None:
        """A round has one report, which a later decision writes over."""
        report = self._report
        report.decision, report.reasons = decision, [*reasons, *report.reasons]
        report.seconds = round(time.time() - report.started_at.timestamp(), 1)
        if self._report_name:
            self._shelf.store.write(self._report_name, report.model_dump_json(indent=2).encode())
        else:
            self._report_name = self._shelf.put_report(report.model_dump(mode="json"))


def _digest(base: Bundle, entries: list[Entry]) -> str:
    verdicts = sorted(sha256(entry.feedback.encode()).digest() for entry in entries)
    return sha256(b"".join([base.version.encode(), *verdicts])).hexdigest()


def _to_train_on(cases: list[Case], held_out: list[Case], base: Scorer, rng: Random) -> list[Case]:
    """Of the older posts, those that the base model gets wrong are the likelier to stay."""
    cases = sample([case for case in cases if not is_held_out(case.text)], _MOST_CONSIDERED, rng)
    opinions = dict(zip(cases, base.opinions(case.text for case in cases), strict=True))
    # The model sees through disguises that no fixed rule does.
    twins = {twin_key(opinion.normalized) for opinion in base.opinions(case.text for case in held_out)}

    def worth(case: Case) -> float:
        return case.weight * float(0.2 + np.nan_to_num(abs(case.targets - opinions[case].chances)).max())

    return sample(
        [c for c in cases if twin_key(opinions[c].normalized) not in twins], _MOST_TRAINED, rng, worth
    )
