"""The records of the feedback topic: a moderator's verdict on a post, and an order to erase."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Annotated, Any, Literal, Self

from kafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError
from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from models.errors import ModstreamError
from models.heads import CATEGORIES
from models.verdict import MAX_CHARACTERS
from stream import kafka
from stream.parse import Unreadable, decode
from stream.settings import Settings, first_fault

Subject = Literal["post", "author", "moderator"]

MAX_NAME = 4096  # Characters in an id.
# A verdict dated further ahead could never be replaced by a later one.
_CLOCK_ERROR = timedelta(days=1)
_TIME_FORM = "must be written as 2027-01-02 or 2027-01-02T12:00:00Z"


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


_Text = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Name = Annotated[_Text, BeforeValidator(_whole_number_as_text, json_schema_input_type=_Text | int)]


def _allow_categories(schema: dict[str, Any]) -> None:
    categories = {name: schema["properties"][name] for name in CATEGORIES}
    schema["properties"]["categories"] = {
        "type": "object",
        "properties": categories,
        "additionalProperties": False,
    }


class Labels(BaseModel):
    """What is left out is not judged."""

    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_extra=_allow_categories)

    flagged: bool | None = None  # Confirmed abuse, as `risk` means it.
    aggression: Literal["none", "covert", "overt"] | None = None
    offensive: bool | None = None
    targeted: bool | None = None
    target: Literal["individual", "group", "other"] | None = None
    insult: bool | None = None
    profanity: bool | None = None
    threat: bool | None = None
    hate: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, labels: object) -> object:
        """The categories may stand apart, as they do in an event. A misspelt label must not pass unseen."""
        if not isinstance(labels, dict):
            raise ValueError('must be an object, such as {"flagged": true}')
        if isinstance(labels.get("categories"), dict):
            labels = labels["categories"] | {name: labels[name] for name in labels if name != "categories"}
        if labels.keys() - cls.model_fields.keys():
            raise ValueError(f"may hold only {', '.join(cls.model_fields)}")
        return labels

    def given(self) -> dict[str, bool | str]:
        return self.model_dump(exclude_none=True)


class Feedback(BaseModel):
    """One moderator's word on one text of one post. Their next on the same replaces it whole."""

    model_config = ConfigDict(frozen=True)

    schema_version: Literal[1] = 1
    post_id: Name
    text: str = Field(max_length=MAX_CHARACTERS)
    moderator: Name
    labels: Labels = Labels()
    normalized: str | None = Field(None, max_length=MAX_CHARACTERS)
    author: Name | None = None
    decided_at: datetime | None = None  # Unset: the time of its Kafka record.
    appeal: bool = False
    withdrawn: bool = False  # Takes back this moderator's verdict, and gives none in its place.

    @field_validator("author", mode="before")
    @classmethod
    def _no_author_if_blank(cls, author: object) -> object:
        return None if author == "" else author

    @field_validator("decided_at", mode="wrap")
    @classmethod
    def _check_time(cls, given: object, read: Callable[[object], datetime | None]) -> datetime | None:
        try:
            time = read(given)
        except ValidationError:
            raise ValueError(_TIME_FORM) from None
        # A spreadsheet's day number, or 20270102, reads as seconds since 1970.
        if time and time.year < 2000:
            raise ValueError(_TIME_FORM)
        if time and not time.tzinfo:
            time = time.replace(tzinfo=UTC)
        if time and time > datetime.now(UTC) + _CLOCK_ERROR:
            raise ValueError("is more than a day in the future")
        return time

    @model_validator(mode="after")
    def _check_substance(self) -> Self:
        if not self.text.strip():
            raise ValueError("text: is empty")
        if not (self.labels.given() or self.normalized or self.withdrawn):
            raise ValueError('labels: give at least one, such as {"flagged": true}')
        return self

    def key(self) -> bytes:
        """Its Kafka key, which keeps the verdicts on one post in order."""
        return self.post_id.encode()

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()


class Erasure(BaseModel):
    """Tells every store that follows the topic to forget a post, an author or a moderator."""

    model_config = ConfigDict(frozen=True)

    schema_version: Literal[1] = 1
    erase: Subject
    hash: str = Field(pattern="^[0-9a-f]{64}$")  # See `subject_hash`.
    at: AwareDatetime

    @classmethod
    def of(cls, subject: Subject, name: str) -> Self:
        return cls(erase=subject, hash=subject_hash(subject, name), at=datetime.now(UTC))

    def key(self) -> bytes:
        return self.hash.encode()

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


def subject_hash(subject: Subject, name: str) -> str:
    """Stands for an id that has been erased, so that the id itself need not be kept."""
    return sha256(f"{subject}:{name}".encode(errors="replace")).hexdigest()


def read_feedback(value: bytes | dict[str, Any]) -> Feedback:
    """From JSON, or from a decoded object. Raises only Unreadable, whose reason names the field at fault."""
    return _validate(Feedback, decode(value) if isinstance(value, bytes) else value)


def read_record(value: bytes) -> Feedback | Erasure:
    """As `read_feedback`, for whoever follows the topic."""
    fields = decode(value)
    return _validate(Erasure, fields) if "erase" in fields else _validate(Feedback, fields)


def _validate[Record: BaseModel](kind: type[Record], fields: dict[str, Any]) -> Record:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Unreadable(first_fault(error)) from None


@contextmanager
def feedback_sender(settings: Settings) -> Iterator[Callable[..., None]]:
    """Gives `send(*records)`, which any thread may call, and which blocks until Kafka has them all.

    `send` raises ModstreamError, and may be called again after that.
    """
    topic = settings.feedback_topic
    kafka.preflight(settings, [topic])
    # An idempotent producer fails for good once the broker has refused a record, and a repeat does no harm.
    in_order = {"enable_idempotence": False, "acks": "all", "max_in_flight_requests_per_connection": 1}
    # Someone is waiting for the answer.
    waits = {"max_block": 5, "request_timeout": 10, "delivery_timeout": 15, "reconnect_backoff_max": 2}
    in_time = {f"{name}_ms": 1000 * seconds for name, seconds in waits.items()}
    with kafka.producer(settings, **in_order, **in_time) as producer:

        def send(*records: Feedback | Erasure) -> None:
            try:
                for future in [producer.send(topic, each.encode(), each.key()) for each in records]:
                    future.get()
            except MessageSizeTooLargeError, RecordListTooLargeError:
                raise ModstreamError(f"the feedback is too large for the topic {topic}") from None
            except KafkaError as error:
                raise ModstreamError(f"cannot write to the topic {topic}: {type(error).__name__}") from None

        yield send
