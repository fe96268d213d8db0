"""From posts to events: look up, score, decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import blake2b
from time import perf_counter
from typing import TYPE_CHECKING, Self

import structlog

from models.errors import ModstreamError
from models.moderator import Moderator, unscored
from models.verdict import Verdict, apply_edits
from stream.events import FLAGGED, Event, Post, Source
from stream.memo import Memo
from stream.policy import Policy, PolicyFile, Ruling
from stream.settings import Settings

if TYPE_CHECKING:
    from stream.cache import Cache

log = structlog.get_logger()

HARMLESS_POST = "Thanks for sharing, have a nice day."


class ModelBroken(ModstreamError):
    """The model fails on any post, so going on would send every post to review."""


@dataclass
class Labelled:
    events: list[Event] = field(default_factory=list)
    # Posts that Redis, or the memo in its place, answered.
    cache_hits: int = 0
    # Distinct texts that the model was given, and those of them that left it early or that it failed on.
    scored: int = 0
    early_exits: int = 0
    failures: int = 0
    # For the whole batch, by stage.
    seconds: dict[str, float] = field(default_factory=lambda: {"cache": 0.0, "model": 0.0, "policy": 0.0})


class Labeller:
    """For one thread at a time, though any may replace `moderator`. A batch keeps one model throughout."""

    def __init__(
        self,
        moderator: Moderator,
        policy_file: PolicyFile,
        cache: Cache | None = None,
        memo: Memo | None = None,
    ) -> None:
        self.moderator = moderator
        self.policy_file = policy_file
        self.cache = cache
        self._memo = memo

    @classmethod
    def from_settings(cls, settings: Settings, moderator: Moderator | None = None) -> Self:
        """Without `moderator`, on the pinned or the shipped model.

        Raises ModstreamError for a bad model or policy, but not for Redis being down.
        """
        policy_file = PolicyFile(settings.policy)
        cache = None
        if settings.redis_url:
            from stream.cache import Cache

            cache = Cache(settings)
        moderator = moderator or Moderator.load(settings.model, settings.device, settings.threads)
        return cls(moderator, policy_file, cache, None if cache else Memo())

    @property
    def policy(self) -> Policy:
        return self.policy_file.policy

    def label(self, posts: Sequence[Post], sources: Sequence[Source] | None = None) -> Labelled:
        """One event for each post, in order. Blocks. Raises ModelBroken."""
        batch = _Batch(self.moderator, self.policy_file.refresh(), self.cache or self._memo)
        return batch.label(posts, sources)


@dataclass(frozen=True)
class _Batch:
    """What must not change while a batch is labelled."""

    moderator: Moderator
    policy: Policy
    cache: Cache | Memo | None

    def label(self, posts: Sequence[Post], sources: Sequence[Source] | None) -> Labelled:
        started = perf_counter()
        result = Labelled()
        model, policy = self.moderator.version, self.policy
        verdicts = self._verdicts([post["text"] for post in posts], result)
        rulings = {text: policy.decide(text, verdict) for text, verdict in verdicts.items()}
        rulings |= self._excuse_allowed_terms(policy, verdicts, rulings, result)
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        for index, post in enumerate(posts):
            text = post["text"]
            verdict = verdicts[text]
            decision, reasons = rulings[text]
            identity = f"{model}\n{policy.version}\n{len(text)}\n{text}{post['id']}"
            event: Event = {
                "schema_version": 1,
                "event_id": blake2b(identity.encode(), digest_size=16).hexdigest(),
                "content_hash": verdict["content_hash"],
                "post": post,
                "status": verdict["status"],
                "normalized": apply_edits(text, verdict["edits"]),
                "edits": verdict["edits"],
                **verdict.get("scores", {}),  # type: ignore[typeddict-item]
                "spans": verdict["spans"],
                "decision": decision,
                "reasons": reasons,
                "model": model,
                "policy": policy.version,
                "scored_at": now,
            }
            if sources:
                event["source"] = sources[index]
            result.events.append(event)
        result.seconds["policy"] = perf_counter() - started - sum(result.seconds.values())
        return result

    def _excuse_allowed_terms(
        self, policy: Policy, verdicts: dict[str, Verdict], rulings: dict[str, Ruling], result: Labelled
    ) -> dict[str, Ruling]:
        """Judges again, on the rest of its text, each flagged post that has an allowed term."""
        rests = {
            text: found
            for text, (decision, _) in rulings.items()
            if decision in FLAGGED and (found := policy.without_allowed(text, verdicts[text]))
        }
        # These texts are not posts, so only their time is counted.
        again = self._verdicts([rest for rest, _ in rests.values()], Labelled(seconds=result.seconds))
        excused = {}
        for text, (rest, allowed) in rests.items():
            decision, reasons = policy.decide(rest, again[rest])
            # An allowed term never makes things worse for a post.
            if decision != "block" or rulings[text][0] == "block":
                excused[text] = decision, reasons + allowed
        return excused

    def _verdicts(self, texts: list[str], result: Labelled) -> dict[str, Verdict]:
        started = perf_counter()
        distinct = list(dict.fromkeys(texts))
        scorer = f"{self.moderator.version}\n{self.moderator.engine_name}"
        known = self.cache.read(scorer, distinct) if self.cache else {}
        result.cache_hits += sum(text in known for text in texts)
        looked_up = perf_counter()
        missing = [text for text in distinct if text not in known]
        fresh = dict(zip(missing, self._moderate(missing, result), strict=True))
        scored = perf_counter()
        if self.cache:
            self.cache.write(scorer, {t: v for t, v in fresh.items() if v["status"] != "unscored"})
        result.scored += len(fresh)
        result.early_exits += sum(verdict["early_exit"] for verdict in fresh.values())
        result.seconds["model"] += scored - looked_up
        result.seconds["cache"] += looked_up - started + perf_counter() - scored
        return known | fresh

    def _moderate(self, texts: list[str], result: Labelled) -> list[Verdict]:
        """Halves a batch that fails, which both finds a post at fault and mends a lack of memory."""
        if not texts:
            return []
        try:
            return self.moderator.moderate(texts)
        except KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # A panic in a Rust library, such as the tokenizer, is no Exception.
            # Only the kind: a message may quote a post. Leaving this block frees the batch's memory.
            kind = type(error).__name__
        if len(texts) > 1:
            half = len(texts) // 2
            return self._moderate(texts[:half], result) + self._moderate(texts[half:], result)
        try:
            self.moderator.moderate([HARMLESS_POST])
        except Exception as error:
            raise ModelBroken(f"the model fails even on a harmless post ({type(error).__name__})") from None
        log.warning("the model failed on a post, which goes to review unscored", error=kind)
        result.failures += 1
        return [unscored(texts[0])]
