"""Share a generated sentence out among the words that it came from, as Lexnorm15's scorer needs it."""

from collections.abc import Container, Sequence

from rapidfuzz.distance import Indel

from trainer.papers.features import Words

UNKNOWN = "<some word>"  # What the decoder writes for a word that it does not have. No word holds a space.
_LONGEST_PHRASE = 6
_DRIFT = 3  # How many words the sentences may be out of step, beyond the difference in their lengths.


def align(words: Words, generated: Sequence[str], known: Container[str]) -> Words:
    """The cheapest split of `generated` into a phrase for each word. A word answered by `UNKNOWN` is kept."""
    surplus = len(generated) - len(words)
    lowest, highest = min(surplus, 0) - _DRIFT, max(surplus, 0) + _DRIFT
    # By how many generated words are used up: the least cost, and the phrases that have it.
    best: dict[int, tuple[float, Words]] = {0: (0, ())}
    for count, word in enumerate(words, 1):
        lower, before, best = word.lower(), best, {}
        for start, (cost, phrases) in before.items():
            last = min(start + _LONGEST_PHRASE, count + highest, len(generated))
            for end in range(max(start, count + lowest), last + 1):
                phrase = generated[start:end]
                total = cost + _cost(lower, phrase, lower in known)
                if end not in best or total < best[end][0]:
                    text = " ".join(phrase)
                    best[end] = total, (*phrases, word if text == lower or UNKNOWN in phrase else text)
    return best[max(best)][1]


def _cost(word: str, phrase: Sequence[str], is_known: bool) -> float:
    if not phrase:
        return 1
    if UNKNOWN in phrase:
        return len(phrase) - (0.3 if is_known else 0.9)
    forms = "".join(phrase), "".join(part[0] for part in phrase)
    return min(Indel.normalized_distance(word, form) for form in forms) * (1 + len(phrase)) / 2
