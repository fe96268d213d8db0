"""Whether a candidate may be released. Every model is measured as a worker on a CPU serves it."""

from collections.abc import Iterator, Sequence
from itertools import compress, islice
from random import Random

import numpy as np

from models.heads import RISK
from models.packing import Floats
from stream.policy import DEFAULT_REVIEW_RISK
from trainer.feedback.cases import Case
from trainer.feedback.corrections import edits_between
from trainer.feedback.replay import Traffic, made_up_posts
from trainer.feedback.report import Findings, Flags, HeldOut
from trainer.feedback.scoring import Scorer
from trainer.feedback.suite import slips
from trainer.feedback.twins import is_held_out

LEAST_EVIDENCE = 20  # Held-out posts, by weight.

_BEYOND_NOISE = 2.0  # Standard errors.
_LEAST_GAIN = 1.0  # In all, as much as one post going from wholly wrong to wholly right.
_VARIED = 5  # Labels vary if their squared deviations add up to this: about six of the rarer kind.
_MORE_OF_THE_SAME = 0.1  # Where much is flagged, more is missed: the flags may grow by this part as well.
_ENOUGH_TRAFFIC, _STAND_INS = 200, 500
_FEW_FLAGS = 20  # Below this, that half of them are gone says little.
MOST_REDEFINED = 0.1
_STRAY_FLAGS = 2  # However little traffic there is, this many posts may cross the threshold.


def measure(
    candidate: Scorer, current: Scorer, base: Scorer, held_out: Sequence[Case], traffic: Traffic
) -> Findings:
    made_up = _stand_ins(base) if len(traffic.kept_back) < _ENOUGH_TRAFFIC else []
    posts = traffic.kept_back + made_up
    weights = np.array([case.weight for case in held_out])
    ours, theirs = _errors(candidate, held_out), _errors(current, held_out)
    return Findings(
        held_out=HeldOut(
            weight=weights.sum(),
            current_error=np.average(theirs, weights=weights),
            candidate_error=np.average(ours, weights=weights),
            gain=_standard_errors(theirs - ours, weights),
            agreement=_agreement(candidate, held_out, weights),
        ),
        hard_posts=slips(candidate, base),
        traffic=Flags(
            posts=len(posts),
            made_up=len(made_up),
            base_flags=_flags(base, posts),
            candidate_flags=_flags(candidate, posts),
        ),
        redefined=(_flags(candidate, traffic.redefined) - _flags(base, traffic.redefined))
        / max(traffic.total, _ENOUGH_TRAFFIC),
    )


def objections(found: Findings, flag_rise_limit: float) -> Iterator[str]:
    """None means that the candidate passes."""
    held, flags = found.held_out, found.traffic
    if held.gain < _BEYOND_NOISE or (held.current_error - held.candidate_error) * held.weight < _LEAST_GAIN:
        yield f"no better beyond noise: {_change(held)}"
    if held.agreement is not None and held.agreement < _BEYOND_NOISE:
        yield "its scores follow the held-out labels no better than chance: the labels may be mixed up"
    for slip in found.hard_posts:
        if slip.worse_by > slip.limit:
            yield (
                f"worse than the base model on {slip.kind}: {slip.score} is further off by "
                f"{slip.worse_by:.2f} on average, and may be by {slip.limit:.2f}"
            )
    rise = flags.candidate_flags - flags.base_flags
    if rise > max(_STRAY_FLAGS, flag_rise_limit * flags.posts + _MORE_OF_THE_SAME * flags.base_flags):
        yield f"it flags too much: {_rate(flags)}; see flag_rise_limit"
    if flags.base_flags >= _FEW_FLAGS and flags.candidate_flags < flags.base_flags / 2:
        yield f"it flags too little: {_rate(flags)}"


def merits(found: Findings) -> list[str]:
    return [
        f"better beyond noise: {_change(found.held_out)}",
        "no worse than the base model on the hard posts",
        f"it flags {_rate(found.traffic)}",
    ]


def _stand_ins(base: Scorer) -> list[str]:
    """Made-up posts that no round trains on. As in traffic, few of them are flagged."""
    drawn = filter(is_held_out, made_up_posts(base.moderator.vocabulary.lexicon, Random(0)))
    texts = list(dict.fromkeys(islice(drawn, _STAND_INS)))
    flagged = base.chances(texts)[:, RISK] >= DEFAULT_REVIEW_RISK
    return [*compress(texts, ~flagged), *islice(compress(texts, flagged), _FEW_FLAGS)]


def _errors(model: Scorer, cases: Sequence[Case]) -> Floats:
    """For each post, the mean over all that was said of it. A corrected text is either matched or not."""
    errors = []
    for case, opinion in zip(cases, model.opinions(case.text for case in cases), strict=True):
        missed = bool(edits_between(opinion.normalized, case.normalized)) if case.normalized else np.nan
        errors.append(np.nanmean([*(opinion.chances - case.targets) ** 2, missed]))
    return np.array(errors)


def _agreement(model: Scorer, cases: Sequence[Case], weights: Floats) -> float | None:
    """On labels that mean nothing, a model lowers its error just by growing unsure. This tells that apart."""
    labels = np.stack([case.targets for case in cases])
    chances = np.where(np.isnan(labels), np.nan, model.chances(case.text for case in cases))
    column_weights = ~np.isnan(labels) * weights[:, None]

    def centred(values: Floats) -> Floats:
        means = np.nansum(values * column_weights, axis=0) / column_weights.sum(axis=0).clip(min=1e-9)
        return np.where(np.isnan(values), 0, values - means)

    if (centred(labels) ** 2 * column_weights).sum() < _VARIED:
        return None
    return _standard_errors((centred(labels) * centred(chances)).sum(axis=1), weights)


def _standard_errors(values: Floats, weights: Floats) -> float:
    """How far the mean is above zero. A post counts as no more of an observation than its weight."""
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    return float(mean / np.sqrt(variance / weights.sum() + 1e-12))


def _flags(model: Scorer, texts: Sequence[str]) -> int:
    return int((model.chances(texts)[:, RISK] >= DEFAULT_REVIEW_RISK).sum())


def _change(held: HeldOut) -> str:
    return (
        f"the error on held-out feedback goes from {held.current_error:.3f} to {held.candidate_error:.3f} "
        f"({held.gain:.1f} standard errors)"
    )


def _rate(flags: Flags) -> str:
    posts = "posts, made up for want of traffic" if flags.made_up else "recent posts"
    return f"{flags.candidate_flags} of {flags.posts:,} {posts}, and the base model {flags.base_flags}"
