"""Slurs that normalization must never write unless the post disguised that very word."""

import re

_SLUR = re.compile(
    r"\b(?:\w*nigg(?:er|a|ah|uh|let)|negroe?|\w*fagg?ot|fag|dyke|trann(?:y|ie)|shemale|kike|yid|heeb|spic|beaner"
    r"|wetback|chink|gook|jap|coon|darkie|darky|jigg?aboo|sambo|paki|raghead|towelhead|muzzie|wop|dago|injun"
    r"|redskin|gypp?o|pikey|abo|retard(?:ed)?|tard|mongoloid|spastic|spaz|homo)s?\b"
)


def is_reclaimed(slur: str) -> bool:
    """A spelling that those whom it names use among themselves."""
    return re.search(r"gg(?:a|ah|uh)s?$", slur) is not None


def has_slur(text: str) -> bool:
    """`text` is in lower case."""
    return _SLUR.search(text) is not None
