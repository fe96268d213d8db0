"""Disguise words as people do. Each disguised copy is a normalization pair too."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from models.lexicon import Lexicon
from models.verdict import Edit, apply_edits
from trainer.example import Example

Disguise = Callable[[str, Random], str]

PLAIN_WORD = re.compile(r"(?<![\w@#*/'’&.-])[A-Za-z]{3,}(?![\w*'’/@:-])")
_LEET = {"a": "4@", "b": "8", "e": "3", "g": "9", "i": "1!", "l": "1", "o": "0", "s": "5$", "t": "7"}
_ALIKE = {
    "a": "аαá",
    "c": "сç",
    "e": "еéë",
    "i": "іíï",
    "o": "оοö",
    "p": "р",
    "s": "ѕš",
    "u": "υüú",
    "y": "у",
}
_SOUNDS = [
    ("ck", "k"),
    ("ck", "kk"),
    ("ck", "q"),
    ("ck", "cc"),
    ("f", "ph"),
    ("s", "z"),
    ("c", "k"),
    ("u", "v"),
]
_SOUNDS += [("er", "a"), ("y", "ie"), ("i", "y"), ("u", "oo"), ("i", "ee"), ("ing", "in")]
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def _substitute(word: str, rng: Random, table: dict[str, str]) -> str:
    places = [index for index, letter in enumerate(word.lower()) if letter in table]
    chosen = rng.sample(places, rng.randint(min(1, len(places)), len(places)))
    return "".join(
        rng.choice(table[old.lower()]) if index in chosen else old for index, old in enumerate(word)
    )


def _inside(word: str, rng: Random, change: Callable[[str], str]) -> str:
    index = rng.randrange(1, len(word) - 1)
    return word[:index] + change(word[index]) + word[index + 1 :]


def _leet(word: str, rng: Random) -> str:
    return _substitute(word, rng, _LEET)


def _look_alike(word: str, rng: Random) -> str:
    return _substitute(word, rng, _ALIKE)


def _mask_one(word: str, rng: Random) -> str:
    return _inside(word, rng, lambda _: rng.choice("******#@-_"))


def _mask_most(word: str, rng: Random) -> str:
    start = rng.randint(1, 2)
    end = rng.randint(start + 1, min(len(word), start + 3))
    return word[:start] + "*" * (end - start) + word[end:]


def _drop(word: str, rng: Random) -> str:
    return _inside(word, rng, lambda _: "") if len(word) > 3 else word


def _insert(word: str, rng: Random) -> str:
    return _inside(word, rng, lambda letter: letter + rng.choice("aehiouwxy"))


def _twice(word: str, rng: Random) -> str:
    """Two tricks in one word."""
    return rng.choice([_leet, _stretch, _by_sound])(rng.choice([_drop, _swap, _by_sound])(word, rng), rng)


def _swap(word: str, rng: Random) -> str:
    index = rng.randrange(1, len(word) - 1)
    return word[:index] + word[index + 1] + word[index] + word[index + 2 :]


def _stretch(word: str, rng: Random) -> str:
    for index in sorted(rng.sample(range(len(word)), rng.choice([1, 1, 2])), reverse=True):
        word = word[:index] + word[index] * rng.randint(1, 5) + word[index:]
    return word


def _space_out(word: str, rng: Random) -> str:
    return rng.choice("    .-_").join(word)


def _split(word: str, rng: Random) -> str:
    return _inside(word, rng, lambda letter: letter + rng.choice("   \u200b"))


def _odd_capitals(word: str, rng: Random) -> str:
    return "".join(rng.choice([letter.lower(), letter.upper()]) for letter in word)


def _by_sound(word: str, rng: Random) -> str:
    return word.replace(*rng.choice([pair for pair in _SOUNDS if pair[0] in word] or _SOUNDS), 1)


def _slip(word: str, rng: Random) -> str:
    def neighbour(letter: str) -> str:
        row = next(row for row in _KEYBOARD if letter in row)
        index = row.index(letter)
        return rng.choice(row[max(index - 1, 0) : index] + row[index + 1 : index + 2])

    return _inside(word.lower(), rng, neighbour)


def _punctuate(word: str, rng: Random) -> str:
    return _inside(word, rng, lambda letter: letter + rng.choice(".-_'~^/"))


def _without_vowels(word: str, rng: Random) -> str:
    return word[0] + re.sub("[aeiou]", "", word[1:])


def _fancy_font(word: str, rng: Random) -> str:
    a = ord(rng.choice("ａⓐ𝐚𝓪𝖆🅐"))
    return "".join(chr(a + ord(letter) - ord("a")) for letter in word.lower())


def _strike_through(word: str, rng: Random) -> str:
    return "".join(letter + rng.choice("\u0336\u0332\u0338") for letter in word)


TRAINED: list[Disguise] = [_leet, _leet, _leet, _mask_one, _mask_one, _drop, _swap, _stretch, _stretch]
TRAINED += [_space_out, _split, _odd_capitals, _by_sound, _look_alike, _insert, _twice]
# Evaluation alone uses these, to measure disguises that the model has not been shown.
HELD_OUT: list[Disguise] = [_slip, _punctuate, _without_vowels, _fancy_font, _strike_through]


def disguise_words(
    text: str, words: Sequence[re.Match[str]], kinds: Sequence[Disguise], rng: Random
) -> list[Edit]:
    """The edits that put `words` of `text` in disguise."""
    return [
        {"start": word.start(), "end": word.end(), "to": rng.choice(kinds)(word[0], rng)} for word in words
    ]


def disguised(example: Example, lexicon: Lexicon, rng: Random) -> Example:
    """A copy with its abusive words disguised and some harmless ones too, so that disguise is not guilt."""
    text = example.text
    words = [word for word in PLAIN_WORD.finditer(text) if word[0].lower() in lexicon.writable]
    if not words:
        return example
    if rng.random() < 0.1:
        changes = _run_together(text, rng)
    else:
        abusive = [word for word in words if lexicon.is_abusive(word[0].lower()) and rng.random() < 0.8]
        others = rng.choices(
            words, [len(word[0]) ** 2 for word in words], k=rng.choice([0, 1, 2]) + (not abusive)
        )
        changes = disguise_words(text, abusive, [*TRAINED, _mask_most, _mask_most], rng)
        changes += disguise_words(
            text, [word for word in dict.fromkeys(others) if word not in abusive], TRAINED, rng
        )
        changes.sort(key=lambda change: change["start"])

    def moved(position: int) -> int:
        return position + sum(len(c["to"]) - c["end"] + c["start"] for c in changes if c["end"] <= position)

    return replace(
        example,
        text=apply_edits(text, changes),
        spans=example.spans and [(moved(start), moved(end)) for start, end in example.spans],
        edits=[
            {"start": moved(c["start"]), "end": moved(c["end"]), "to": text[c["start"] : c["end"]]}
            for c in changes
        ],
    )


def _run_together(text: str, rng: Random) -> list[Edit]:
    runs = list(re.finditer(rf"(?<!\S)[A-Za-z]+(?: [A-Za-z]+){{1,{rng.randint(1, 4)}}}(?![\w'’*])", text))
    if not runs:
        return []
    run = rng.choice(runs)
    return [
        {"start": run.start(), "end": run.end(), "to": rng.choice(["", "", "#"]) + run[0].replace(" ", "")}
    ]
