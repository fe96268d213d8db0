"""`comments:analyze`: the requests of Jigsaw's Perspective API, answered in its shape by our model.

Clients match on the start of Perspective's error messages as well as on their types, so both are kept.
"""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pycld2
from aiohttp import web
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from stream.events import Event, Post
from stream.parse import Unreadable, decode
from stream.settings import first_fault
from stream.web.replies import refuse, reply

Label = Callable[[Sequence[Post]], Awaitable[list[Event]]]

PATH = "/v1alpha1/comments:analyze"
MAX_TEXT_BYTES = 20_480
ATTRIBUTES: dict[str, Callable[[Event], float]] = {
    # Perspective counts swearing, which `risk` leaves out, and polite hate, which `offensive` may miss.
    "TOXICITY": lambda event: max(event["risk"], event["offensive"]),
    "INSULT": lambda event: event["categories"]["insult"],
    "PROFANITY": lambda event: event["categories"]["profanity"],
    "THREAT": lambda event: event["categories"]["threat"],
    "IDENTITY_ATTACK": lambda event: event["categories"]["hate"],
}

_ERROR = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_ENGLISH = re.compile(r"en(?:[-_].*)?", re.IGNORECASE)
_BETWEEN_SENTENCES = re.compile(r"""(?:(?<=[.!?…])|(?<=[.!?…]["'”’)]))\s+|\n\s*""")
# A string, or a word and perhaps the colon that makes it a key. Nothing backtracks.
_STRING_OR_WORD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(\w++)(\s*+:)?')
_MAX_ITEMS = 100
_MAX_LOOSE_BYTES = 4 * MAX_TEXT_BYTES


class _Message(BaseModel):
    """As Google reads JSON: a field may have its camel or its snake name, and null means unset."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        # Before they are validated, which would take seconds for a megabyte of faults.
        if any(isinstance(value, dict | list) and len(value) > _MAX_ITEMS for value in fields.values()):
            raise ValueError(f"a list or an object has over {_MAX_ITEMS} items")
        return {name: value for name, value in fields.items() if value is not None}


class TextEntry(_Message):
    text: str = ""
    type: Literal["PLAIN_TEXT", "TEXT_TYPE_UNSPECIFIED"] = "PLAIN_TEXT"


class AttributeParameters(_Message):
    score_type: Literal["PROBABILITY", "SCORE_TYPE_UNSPECIFIED"] = "PROBABILITY"
    score_threshold: float = 0


class AnalyzeCommentRequest(_Message):
    """Perspective's other fields, such as context and doNotStore, are taken and change nothing."""

    comment: TextEntry = TextEntry()
    requested_attributes: dict[str, Annotated[AttributeParameters, BeforeValidator(lambda v: v or {})]] = {}
    languages: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    span_annotations: bool = False
    drop_unsupported_attributes: bool = False
    client_token: str = ""


class Score(TypedDict):
    value: float
    type: Literal["PROBABILITY"]


class SpanScore(TypedDict):
    """Offsets count UTF-16 code units."""

    begin: int
    end: int
    score: Score


class AttributeScores(TypedDict, total=False):
    spanScores: list[SpanScore]
    summaryScore: Score


class AnalyzeCommentResponse(TypedDict):
    attributeScores: NotRequired[dict[str, AttributeScores]]
    languages: list[str]
    detectedLanguages: list[str]
    clientToken: NotRequired[str]


class _Refused(Exception):
    def __init__(self, message: str, kind: str = "INVALID_REQUEST", **more: object) -> None:
        self.message = message
        self.detail = {"@type": _ERROR, "errorType": kind, **more}


async def analyze(body: bytes, label: Label) -> web.Response:
    try:
        return reply(await _answer(_read(body), label))
    except _Refused as error:
        return refuse(400, error.message, error.detail)


def _read(body: bytes) -> AnalyzeCommentRequest:
    try:
        asked = AnalyzeCommentRequest.model_validate(_decode(body))
    except Unreadable as error:
        raise _Refused(f"Invalid JSON payload received: {error.reason}") from None
    except ValidationError as error:
        raise _Refused(first_fault(error)) from None
    if not asked.comment.text:
        raise _empty()
    if (size := len(asked.comment.text.encode())) > MAX_TEXT_BYTES:
        raise _Refused(
            f"Comment text was too many bytes. Value ({size}) exceeded limit ({MAX_TEXT_BYTES}).",
            "COMMENT_TOO_LONG",
        )
    if not asked.requested_attributes:
        raise _Refused("Missing requested_attributes", "NO_REQUESTED_ATTRIBUTES")
    unknown = [name for name in asked.requested_attributes if name not in ATTRIBUTES]
    # Not as an unsupported language, which many clients pass over in silence.
    if unknown and not asked.drop_unsupported_attributes:
        raise _Refused(f"Unknown requested attribute: {unknown[0]}. There are {', '.join(ATTRIBUTES)}.")
    return asked


def _decode(body: bytes) -> dict[str, Any]:
    """Perspective's own example leaves the quotes off its keys, and many clients copied it."""
    if len(body) > _MAX_LOOSE_BYTES:
        return decode(body)
    with suppress(Unreadable):
        return decode(body)
    return decode(_STRING_OR_WORD.sub(lambda found: b'"%b":' % found[1] if found[2] else found[0], body))


async def _answer(asked: AnalyzeCommentRequest, label: Label) -> AnalyzeCommentResponse:
    text = asked.comment.text
    sentences = list(_sentences(text)) if asked.span_annotations else [(0, _units(text), text)]
    texts = list(dict.fromkeys([text, *(sentence for _, _, sentence in sentences)]))
    events = dict(zip(texts, await label([{"id": "comment", "text": each} for each in texts]), strict=True))
    whole = events[text]
    if whole["status"] == "empty":
        raise _empty()
    if any(event["status"] == "unscored" for event in events.values()):
        raise web.HTTPInternalServerError(text="the model failed on this comment")

    detected = [_language(text) if whole["status"] == "unsupported_language" else "en"]
    answer: AnalyzeCommentResponse = {"languages": asked.languages or detected, "detectedLanguages": detected}
    if asked.client_token:
        answer["clientToken"] = asked.client_token
    if lacking := [language for language in answer["languages"] if not _ENGLISH.fullmatch(language)]:
        if asked.drop_unsupported_attributes:
            return answer
        raise _unsupported(asked, lacking)

    spans = [(begin, end, events[part]) for begin, end, part in sentences if "risk" in events[part]]
    for name, parameters in asked.requested_attributes.items():
        if name in ATTRIBUTES and (scores := _scores(name, parameters.score_threshold, whole, spans)):
            answer.setdefault("attributeScores", {})[name] = scores
    return answer


def _scores(name: str, least: float, whole: Event, spans: list[tuple[int, int, Event]]) -> AttributeScores:
    def score(event: Event) -> Score:
        return {"value": ATTRIBUTES[name](event), "type": "PROBABILITY"}

    scores: AttributeScores = {}
    for begin, end, event in spans:
        if score(event)["value"] >= least:
            scores.setdefault("spanScores", []).append({"begin": begin, "end": end, "score": score(event)})
    if score(whole)["value"] >= least:
        scores["summaryScore"] = score(whole)
    return scores


def _sentences(text: str) -> Iterator[tuple[int, int, str]]:
    start = begin = 0
    for end, following in (*(gap.span() for gap in _BETWEEN_SENTENCES.finditer(text)), (len(text),) * 2):
        if start < end:
            yield begin, begin + _units(text[start:end]), text[start:end]
        start, begin = following, begin + _units(text[start:following])


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _language(text: str) -> str:
    """The code of a text that the model found not to be English, or `und`."""
    letters = "".join(character if character.isalpha() else " " for character in text)
    _, _, found = pycld2.detect(letters, isPlainText=True, bestEffort=True)
    return next((code for _, code, _, _ in found if code not in ("en", "un")), "und")


def _empty() -> _Refused:
    return _Refused("Comment must be non-empty.", "COMMENT_EMPTY")


def _unsupported(asked: AnalyzeCommentRequest, languages: list[str]) -> _Refused:
    name = next(iter(asked.requested_attributes))
    source = "requestedLanguages" if asked.languages else "detectedLanguages"
    return _Refused(
        f"Attribute {name} does not support request languages: {', '.join(languages)}",
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        languageNotSupportedByAttributeError={source: languages, "attribute": name},
    )
