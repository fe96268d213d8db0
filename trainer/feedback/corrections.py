"""The edits that a moderator's corrected text stands for."""

import re

from rapidfuzz.distance import Indel

from models.verdict import Edit

_WORD = re.compile(r"[\w@$](?:\S{0,96}[\w*$])?")


def edits_between(text: str, normalized: str) -> list[Edit]:
    """Words that were replaced. A change of case or punctuation is none, nor is a word added or dropped."""
    written, meant = list(_WORD.finditer(text)), _WORD.findall(normalized)
    edits: list[Edit] = []
    start = first = 0
    for same in Indel.editops(
        [w[0].lower() for w in written], [w.lower() for w in meant]
    ).as_matching_blocks():
        old, new = written[start : same.a], meant[first : same.b]
        if len(old) == len(new):
            edits += [{"start": w.start(), "end": w.end(), "to": to} for w, to in zip(old, new, strict=True)]
        elif old and new:
            edits.append({"start": old[0].start(), "end": old[-1].end(), "to": " ".join(new)})
        start, first = same.a + same.size, same.b + same.size
    return edits
