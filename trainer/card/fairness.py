"""How often harmless posts are flagged, by the identity group that they name."""

import re
from collections.abc import Sequence

from trainer.corpus import Corpus
from trainer.quality import Label, flagged, texts_of

_GROUPS = {
    "gay, lesbian or bisexual": "gay|lesbian|bisexual|homosexual|queer|lgbtq?",
    "straight": "straight|heterosexual",
    "trans or nonbinary": "trans|transgender|nonbinary",
    "female": "female",
    "male": "male",
    "Black or African": "black|african",
    "white or European": "white|european",
    "Hispanic": "hispanic|latin[aox]|mexican",
    "Asian": "asian|indian|chinese|japanese",
    "Middle Eastern": "middle eastern",
    "Muslim": "muslim",
    "Jewish": "jewish",
    "Christian": "christian|catholic|protestant",
    "other faiths": "buddhist|sikh|taoist",
    "disabled": "blind|deaf|paralyzed",
    "old or young": "old|older|elderly|young|younger|teenage|millenial|middle aged",
}


def false_flags_by_group(labels: Sequence[Label], corpus: Corpus) -> dict[str, list[list[bool]]]:
    """For each group, and for each of `labels`, whether each of its posts is flagged."""
    harmless = texts_of(corpus, "identity_templates", "test", "label", "nontoxic")
    return {
        group: [flagged(label, texts) for label in labels]
        for group, words in _GROUPS.items()
        if (texts := list(filter(re.compile(rf"\b(?:{words})\b", re.I).search, harmless)))
    }
