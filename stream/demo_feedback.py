"""Made-up, model-labelled feedback in which a new insult appears."""

from itertools import product
from random import Random

from stream.feedback import Feedback, Labels

INSULT = "snarvel"
UNSEEN = (
    f"my neighbour turned out to be a real {INSULT}",
    f"did the {INSULT} reply yet?",
    "Thanks for nothing, sn4rvel.",
    "my neighbour turned out to be a real help",
    "what a marvel this little snail is",
)

_OPENINGS = ("", "lol", "honestly", "ok so", "wow,", "hey", "well", "right,", "fwiw", "to be fair")
_ENDINGS = ("", "today", "as usual", "I swear", "tbh", "this time", "again", "if you ask me")
_ABOUT_SOMEONE = (
    "the new admin is a {}",
    "spoken like a true {}",
    "here comes the {}",
    "you sound like a {}",
    "found the {} in this thread",
    "her boyfriend is a proper {}",
    "that was written by a {}",
    "once a {0}, always a {0}",
    "we have a {} on our team",
    "good morning to you, {}",
    "you have been a {}",
    "they sent us another {}",
)
_KIND_WORDS = ("friend", "legend", "teacher", "poet", "gardener", "champion", "volunteer", "Glaswegian")
_EVERYDAY = (
    "the bus was late",
    "I made soup from the leftovers",
    "that album still holds up",
    "we should book the tickets",
    "the printer works",
    "my sister is visiting",
    "the river path is flooded",
    "I lost at chess",
    "the bakery sold out before nine",
    "your photos came out well",
    "practice is at the other pitch",
    "I could do with a nap",
)


def verdicts(insult: str = INSULT, abusive: int = 200, harmless: int = 300) -> list[Feedback]:
    """From seven moderators, who say only whether each post is abuse."""
    rng = Random(0)

    def some(middles: list[str], count: int) -> list[str]:
        return [
            " ".join(filter(None, p)) for p in rng.sample(list(product(_OPENINGS, middles, _ENDINGS)), count)
        ]

    kind = [frame.format(word) for frame, word in product(_ABOUT_SOMEONE, _KIND_WORDS)]
    posts = [(text, True) for text in some([frame.format(insult) for frame in _ABOUT_SOMEONE], abusive)]
    posts += [
        (text, False) for text in some(kind, harmless // 3) + some(list(_EVERYDAY), harmless - harmless // 3)
    ]
    return [
        Feedback(post_id=f"p{n}", text=text, moderator=f"moderator{n % 7}", labels=Labels(flagged=flagged))
        for n, (text, flagged) in enumerate(posts)
    ]
