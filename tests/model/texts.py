"""Texts for the model's tests."""

from random import Random

from hypothesis import settings
from hypothesis import strategies as st

from trainer import madeup

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

_AWKWARD = [
    "&amp;",
    "&#128514;",
    "&#0;",
    "\u200b",
    "\u0301",
    "\ud83d",
    "\0",
    "…",
    "ß",
    "ﬁ",
    "🇺🇸",
    "🖕🏽",
    "\r\n",
]
_WORDS = [
    "m o r o n",
    "l o s e r " * 9,
    "⑴",
    "l0ser",
    "stu pid",
    "f**k",
    "u",
    "lol",
    "mоrоn",
    "@you",
    "#tag",
    "https://a.b/c",
    " ",
    ".",
]
awkward_text = st.lists(st.sampled_from(_AWKWARD + _WORDS) | st.text(max_size=3), max_size=25).map("".join)


def made_up_posts(count):
    rng = Random(1)
    return [madeup.fill(template, 1, rng)[0].text for template in rng.sample(madeup.templates(), count)]
