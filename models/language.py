"""Tell a post in another language from English, however badly spelled."""

import pycld2

from models.reading import Reading

_RARE_SHARE = 0.25
_FEWEST_WORDS = 3  # Fewer words in Latin letters are more often a name or slang than another language.


def is_foreign(reading: Reading, edited: int) -> bool:
    """`edited` counts the rare words that normalization turned into English.

    The identifier is asked only when many words are not ordinary English, since it errs on short slang.
    """
    rare = sum([word.is_rare for word in reading.words]) - edited
    if rare <= 0:
        return False
    spelled = [index for index, word in enumerate(reading.words) if word.is_spelled]
    if rare < _RARE_SHARE * len(spelled):
        return False
    is_latin = 2 * sum(reading.spelling(index).isascii() for index in spelled) > len(spelled)
    if is_latin and (len(spelled) < _FEWEST_WORDS or rare < 2):
        return False
    written = " ".join(reading.text[slice(*reading.origin(index))] for index in spelled)
    letters = "".join(character for character in written if character.isalpha() or character in " '")
    _, _, ((_, code, _, _), *_) = pycld2.detect(letters, isPlainText=True, bestEffort=not is_latin)
    return code not in ("en", "un")
