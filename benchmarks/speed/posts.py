"""Each kind of traffic, from the data folder. Texts are distinct, except in a wave."""

from functools import cached_property
from itertools import cycle, islice
from random import Random

from models.bundle import SHIPPED, Bundle
from trainer.corpus import Corpus
from trainer.disguises import disguised
from trainer.example import Example


def evenly(texts, count, turn=0):
    """`count` of them, or all. Each turn takes others, for as long as there are any."""
    step = max(1, len(texts) / count)
    return [texts[(int(index * step) + turn) % len(texts)] for index in range(min(count, len(texts)))]


def wave(texts):
    """Each text is followed by nine repeats, drawn from all the texts so far."""
    rng = Random(0)
    return [
        texts[index] for last in range(len(texts)) for index in (last, *rng.choices(range(last + 1), k=9))
    ]


class Posts:
    def __init__(self, data, share):
        self._corpus = Corpus(data)
        self._share = share

    def size(self, full):
        return max(1, round(full * self._share))

    def take(self, name, split, most, keep=lambda row: True):
        texts = dict.fromkeys(row["text"] for row in self._corpus.rows(name, split) if keep(row))
        return evenly(list(texts), self.size(min(most, len(texts))))

    @cached_property
    def tweets(self):
        return self.take("offenseval2020", "test_a", 4000)

    def everyday(self, most=4000):
        return self.take("tweeteval_sentiment", "test", most)

    @cached_property
    def harmless(self):
        return self.take("tweeteval_sentiment", "test", 2000, lambda row: row["label"] == "positive")

    @cached_property
    def abuse(self):
        return self.take("offenseval2020", "test_a", 2000, lambda row: row["label_a"] == "OFF")

    @cached_property
    def disguised(self):
        lexicon, rng = Bundle.open(SHIPPED).vocabulary().lexicon, Random(0)
        return [disguised(Example(text), lexicon, rng).text for text in self.abuse]

    @cached_property
    def chat(self):
        return self.take("conda", "dev", 4000)

    @cached_property
    def comments(self):
        return self.take("ktc_binary", "test", 200, lambda row: len(row["text"]) >= 500)

    def cut(self, characters):
        """The same 200,000 characters of comments, whatever the length of a post."""
        whole = " ".join(row["text"] for row in self._corpus.rows("ktc_binary", "test"))
        starts = range(0, self.size(200_000), characters)
        return [whole[start : start + characters] for start in starts]

    def numbered_chat(self, count):
        """Each has a word of its own, so every bounded table fills and then has to forget."""
        return (f"{line} {number}" for number, line in enumerate(islice(cycle(self.chat), count)))
