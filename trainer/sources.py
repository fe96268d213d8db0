"""What each public set says about our scores. A set supervises only what it labels."""

import re
from collections.abc import Callable
from typing import NamedTuple

from models.slurs import has_slur
from trainer.corpus import Row
from trainer.example import Labels

SWEARING = re.compile(
    r"fuck|shit|bitch|\b(?:cunt|twat|asshole|arsehole|dumbass|jackass|bastard|dickhead|wanker|goddamn|ass|arse)s?\b",
    re.I,
)
# Posts from sets without abuse labels count as harmless only if they have none of these either.
_RUDE = re.compile(
    r"\b(?:idiot|stupid|dumb|moron|ugly|loser|suck|damn|crap|piss|dick|puss|slut|whore|hoe|scum|trash|wtf|stfu"
    r"|jerk|douche|pathetic|disgusting|cock|kill|hell\b|fool|vermin|filth|rape)|\w\*",
    re.I,
)
HARMLESS: Labels = {"risk": 0, "offensive": 0, "insult": 0, "profanity": 0, "threat": 0, "hate": 0}
_HOSTILE_EMOTIONS = {"anger", "annoyance", "disgust"}
_WARM_EMOTIONS = {"admiration", "amusement", "excitement", "gratitude", "joy", "love", "optimism", "positive"}
OLID_TARGETS = {"IND": "individual", "GRP": "group", "OTH": "other"}
TRAC_AGGRESSIONS = {"NAG": "none", "CAG": "covert", "OAG": "overt"}


class Source(NamedTuple):
    splits: tuple[str, ...]
    labels: Callable[[Row], Labels]  # Empty for a row that teaches nothing.
    share: float  # Of a training run, in proportion to the others.


def is_rude(text: str) -> bool:
    return bool(SWEARING.search(text) or _RUDE.search(text)) or has_slur(text.lower())


def _trac(row: Row) -> Labels:
    return {
        "aggression": TRAC_AGGRESSIONS[row["label"]],
        "risk": {"NAG": 0, "CAG": 0.4, "OAG": 0.9}[row["label"]],
    }


def _olid(row: Row) -> Labels:
    if row["label_a"] == "NOT":
        return {"offensive": 0, "risk": 0}
    if row["label_b"] == "UNT":
        return {"offensive": 1, "targeted": 0, "risk": 0}
    # A quarter of the posts that OLID calls targeted are mere swearing.
    return {"offensive": 1, "targeted": 1, "target": OLID_TARGETS[row["label_c"]], "risk": 0.75}


def _solid(row: Row) -> Labels:
    """The scores are an ensemble's means and crowd the middle, so they are stretched."""
    targeted = min(max((0.58 - row["unt_conf_mean"]) / 0.34, 0.0), 1.0)
    return {"offensive": 0.95, "targeted": targeted, "risk": 0.8 * targeted**2}


def _hsol(row: Row) -> Labels:
    labels = {"offensive": 1 - row["votes_neither"] / row["votes"], "hate": row["votes_hate"] / row["votes"]}
    return labels | {0: {"risk": 1.0}, 1: {}, 2: {"risk": 0.0}}[row["class"]]


def _jigsaw(row: Row) -> Labels:
    labels = {
        "offensive": row["toxic"] or row["obscene"],
        "profanity": row["obscene"],
        "hate": row["identity_hate"],
    }
    labels |= {"insult": row["insult"], "threat": row["threat"]}
    if row["insult"] or row["threat"] or row["identity_hate"]:
        return labels | {"risk": 1, "targeted": 1}
    return labels if labels["offensive"] else HARMLESS


def _toxic(is_toxic: bool) -> Labels:
    return {"offensive": 1} if is_toxic else HARMLESS


def _hate(is_hate: bool, row: Row, sure: float = 1.0) -> Labels:
    """A row that is not hate may still be abuse. One with no rude word seldom is."""
    if is_hate:
        return {"hate": sure, "risk": sure, "offensive": 0.85 * sure}
    return {"hate": 0} if is_rude(row["text"]) else {"hate": 0, "risk": 0.1, "offensive": 0.1}


def _hatexplain(row: Row) -> Labels:
    if row["label"] == "offensive":
        return {"offensive": 1, "hate": 0.35}
    return _hate(row["label"] == "hatespeech", row)


def _cad(row: Row) -> Labels:
    hate, person, crowd = (
        f"{kind}DirectedAbuse" in row["labels"] for kind in ("Identity", "Person", "Affiliation")
    )
    if not (hate or person or crowd):
        return {"risk": 0, "hate": 0, "insult": 0, "threat": 0}
    labels: Labels = {"risk": 1, "hate": hate, "targeted": 1, "target": "individual" if person else "group"}
    return {**labels, "insult": 1} if person or crowd else labels


def _edos(row: Row) -> Labels:
    if row["label"] == "sexist":
        return {**_hate(True, row, 0.9), "threat": row["category"].startswith("1.")}
    return {} if is_rude(row["text"]) else {"hate": 0.1, "risk": 0.15}


def _convabuse(row: Row) -> Labels:
    abusive = sum(rating < 0 for rating in row["ratings"]) / len(row["ratings"])
    return {"risk": abusive, "offensive": abusive} if abusive else HARMLESS


def _everyday(row: Row) -> Labels:
    moods = set(row.get("labels") or [row["label"]])
    is_warm = moods <= _WARM_EMOTIONS or not str(row.get("label", "")).isascii()  # An emoji as the label.
    if moods & _HOSTILE_EMOTIONS or "negative" in moods:
        return {}
    if not is_rude(row["text"]):
        return {**HARMLESS, "aggression": "none"} if is_warm else HARMLESS
    if is_warm and not has_slur(row["text"].lower()):
        swears = {"offensive": 0.9, "profanity": 1, "targeted": 0.1} if SWEARING.search(row["text"]) else {}
        return {"risk": 0.1, "threat": 0, "hate": 0, **swears}
    return {}


_BOTH = ("train", "dev")
SOURCES = {
    "olid": Source(("train",), _olid, 30),
    "trac1": Source(_BOTH, _trac, 26),
    "solid_train_b": Source(("train",), _solid, 16),
    "hsol": Source(("train",), _hsol, 6),
    "ktc": Source(("train",), _jigsaw, 38),
    "ktc_binary": Source(("train",), lambda row: _toxic(row["toxic"]), 5),
    "wiki_context_toxicity": Source(("all",), lambda row: _toxic(row["label"]), 4),
    "toxic_spans": Source(_BOTH, lambda row: {"offensive": 0.9}, 9),
    "paradetox": Source(("all",), lambda row: {"offensive": 1}, 2),
    "dynahate": Source(_BOTH, lambda row: _hate(row["label"] == "hate", row), 38),
    "hatemojibuild": Source(_BOTH, lambda row: _hate(row["label"], row), 6),
    "toxigen_annotated": Source(("all",), lambda row: _hate(row["label"] == "hate", row), 6),
    "measuring_hate_speech": Source(("all",), lambda row: _hate(row["hate_majority"], row, 0.8), 8),
    "hatexplain": Source(_BOTH, _hatexplain, 6),
    "cad": Source(_BOTH, _cad, 10),
    "edos": Source(_BOTH, _edos, 6),
    "convabuse": Source(_BOTH, _convabuse, 4),
    "goemotions": Source(_BOTH, _everyday, 20),
    "tweeteval_emoji": Source(_BOTH, _everyday, 10),
    "tweeteval_sentiment": Source(("dev",), _everyday, 2),
    "tweeteval_emotion": Source(_BOTH, _everyday, 1.5),
    "tweeteval_irony": Source(_BOTH, _everyday, 2),
}
EVERYDAY = {name for name, source in SOURCES.items() if source.labels is _everyday}
