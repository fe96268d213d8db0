"""Finds the moderators whose flags say nothing, because they flag whatever they see."""

from collections import Counter
from collections.abc import Sequence

from models.heads import RISK
from trainer.feedback.cases import Case
from trainer.feedback.news import find_news, words_in
from trainer.feedback.scoring import Scorer

_PLAINLY_HARMLESS = 0.1  # The base model's risk.
_ENOUGH = 30  # Such posts, both from the moderator and from the others.
_NEARLY_ALL, _USUAL = 0.9, 0.5


def flag_everything(cases: Sequence[Case], base: Scorer) -> set[str]:
    """Those who flag nearly all the plainly harmless posts that they judge, where the others pass most.

    Posts with a new insult do not count, so whoever reports only those is heard.
    """
    insults = find_news(cases, base).insults
    judged, flagged = Counter[str](), Counter[str]()
    for case, risk in zip(cases, base.chances(case.text for case in cases)[:, RISK], strict=True):
        if risk < _PLAINLY_HARMLESS and insults.isdisjoint(words_in(case.text)):
            judged.update(case.flagged_by.keys())
            flagged.update(name for name, flag in case.flagged_by.items() if flag)
    return {
        name
        for name, own in judged.items()
        if min(own, others := judged.total() - own) >= _ENOUGH
        and flagged[name] >= _NEARLY_ALL * own
        and flagged.total() - flagged[name] < _USUAL * others
    }
