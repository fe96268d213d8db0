from random import Random

from models.bundle import SHIPPED, Bundle
from trainer.feedback.curriculum import with_lookalikes
from trainer.feedback.news import News


def test_words_that_share_subwords_with_a_new_insult_are_replayed():
    vocabulary = Bundle.open(SHIPPED).vocabulary()
    news = News(vocabulary.lexicon, {"zorblax"}, {"zorblax"}, set())
    pieces = set(vocabulary.tokenizer.encode("zorblax", add_special_tokens=False).ids)
    posts = list(with_lookalikes(vocabulary, news, Random(0)))
    assert len(posts) > 100
    assert all(pieces & set(vocabulary.tokenizer.encode(post).ids) for post in posts)
    assert not any("zorblax" in post for post in posts)
