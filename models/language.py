"""Tell a post in another language from English, however badly spelled."""

import pycld2

from models.reading import Reading

_RARE_SHARE = 0.5


def is_foreign(reading: Reading, edited: int) -> bool:
    """`edited` counts the words that normalization turned into English.

    The identifier is asked only when most words are not ordinary English, since it errs on short slang.
    """
    rare = sum([word.is_rare for word in reading.words]) - edited
    if rare <= 0:
        return False
    spelled = [index for index, word in enumerate(reading.words) if word.is_spelled]
    if rare < _RARE_SHARE * len(spelled):
        return False
    written = " ".join(reading.text[slice(*reading.origin(index))] for index in spelled)
    letters = "".join(character for character in written if character.isalpha() or character == " ")
    is_other_script = not any(reading.spelling(index).isascii() for index in spelled[:1] + spelled[-1:])
    _, _, ((_, code, _, _), *_) = pycld2.detect(letters, isPlainText=True, bestEffort=is_other_script)
    return code not in ("en", "un")
