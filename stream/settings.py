"""Every setting. A flag wins over the environment, and the environment over the TOML file.

The settings are grouped so that a command can offer the flags of only the groups that it uses.
`docs/settings.md` is generated from this file.
"""

import difflib
import os
import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    SecretStr,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from rapidfuzz.distance import DamerauLevenshtein

from models.errors import ModstreamError
from stream.cores import usable_cores
from stream.fields import getter


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _check_expression(expression: str) -> str:
    try:
        getter(expression)
    except ValueError:
        raise ValueError("not JMESPath; a name with punctuation goes in double quotes") from None
    return expression


T = TypeVar("T")
CommaList = Annotated[list[T], NoDecode, BeforeValidator(_split)]
Expression = Annotated[str, AfterValidator(_check_expression)]
TopicName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9._-]*$", max_length=249)]


class KafkaSettings(BaseModel):
    """Kafka"""

    kafka_bootstrap: str = Field("127.0.0.1:9092", description="Brokers, as host:port, with commas between.")
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."
    )
    kafka_ca_file: FilePath | None = Field(
        None, description="The PEM certificates to trust, in place of the system's."
    )
    kafka_cert_file: FilePath | None = Field(None, description="Our PEM certificate, for mutual TLS.")
    kafka_key_file: FilePath | None = Field(None, description="That certificate's PEM key.")
    kafka_key_password: SecretStr | None = Field(None, description="The key's password, if it has one.")
    kafka_key_password_file: FilePath | None = Field(None, description="A file with the key's password.")
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    kafka_username: str | None = Field(None, description="The SASL user.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_password_file: FilePath | None = Field(None, description="A file with the SASL password.")
    kafka_timeout: float = Field(10, gt=0, description="Seconds to wait for a broker when connecting.")
    kafka_api_version: str | None = Field(
        None,
        pattern=r"^\d+\.\d+$",
        description="A version such as 2.1, for a broker that cannot be asked its own.",
    )

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self.kafka_password = _secret(self.kafka_password, self.kafka_password_file)
        self.kafka_key_password = _secret(self.kafka_key_password, self.kafka_key_password_file)
        protocol = self.kafka_security_protocol
        # Ignoring these would leave someone believing that an open connection is protected.
        if (self.kafka_ca_file or self.kafka_cert_file) and "SSL" not in protocol:
            raise ValueError("a Kafka certificate is set, so kafka_security_protocol must be SSL or SASL_SSL")
        if (self.kafka_username or self.kafka_password) and "SASL" not in protocol:
            raise ValueError(
                "a Kafka login is set, so kafka_security_protocol must be SASL_SSL or SASL_PLAINTEXT"
            )
        if "SASL" in protocol and not (self.kafka_username and self.kafka_password):
            raise ValueError(f"{protocol} needs kafka_username, and kafka_password or kafka_password_file")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise ValueError("kafka_key_file needs kafka_cert_file")
        return self


class TopicSettings(BaseModel):
    """Topics"""

    topic_prefix: TopicName = Field("", description="Put, as it is, before each name left at its default.")
    input_topics: CommaList[TopicName] = Field(["posts.raw"], min_length=1, description="Where posts arrive.")
    labelled_topic: TopicName = Field("posts.labelled", description="Gets an event for every post.")
    flagged_topic: TopicName = Field("posts.flagged", description="Gets the events to review or block.")
    dead_topic: TopicName = Field("posts.dead", description="Gets the records that could not be read.")
    feedback_topic: TopicName = Field("posts.feedback", description="For moderators' verdicts.")
    releases_topic: TopicName = Field("models.releases", description="For announcements of new models.")

    @model_validator(mode="after")
    def _name_topics(self) -> Self:
        if "input_topics" not in self.model_fields_set:
            self.input_topics = [self.topic_prefix + name for name in self.input_topics]
        names = list(self.input_topics)
        for field in ("labelled_topic", "flagged_topic", "dead_topic", "feedback_topic", "releases_topic"):
            if field not in self.model_fields_set:
                setattr(self, field, self.topic_prefix + getattr(self, field))
            name = getattr(self, field)
            if not name or name in names:
                raise ValueError(f"{field} needs a name that no other topic has")
            names.append(name)
        return self


class FieldSettings(BaseModel):
    """Fields of a post"""

    id_field: Expression = Field("id", description="Where the post's id is: a name or JMESPath.")
    text_field: Expression = Field(
        "text", description="Where its text is. Several, as in [title, body], are joined by line breaks."
    )
    author_field: Expression = Field("author", description="Where its author is, if it has one.")
    filter: Expression | None = Field(
        None, description="JMESPath that is true for the records that are posts. The rest are skipped."
    )
    extra_fields: CommaList[Expression] = Field([], description="Fields to pass on, as post.extra.")


class ModelSettings(BaseModel):
    """Model and policy"""

    model: DirectoryPath | None = Field(None, description="A bundle's folder, in place of any release.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="cpu, cuda, or auto for a GPU where there is one."
    )
    threads: int | None = Field(
        None,
        ge=1,
        description="Threads for the model, up to the CPU quota. Unset: one, as replicas scale better.",
    )
    policy: FilePath | None = Field(
        None, description="A policy file. Unset: review at a risk of 0.5, and never block."
    )

    @field_validator("threads")
    @classmethod
    def _fit_threads(cls, threads: int | None) -> int | None:
        return threads and min(threads, usable_cores())


class StoreSettings(BaseModel):
    """Model store"""

    model_store: str = Field(
        "~/.local/share/modstream",
        min_length=1,
        description="A folder or an fsspec URL, such as s3://bucket/path, that trainer and workers share.",
    )
    keep_models: int = Field(
        5, ge=1, description="How many of the newest bundles to keep, besides the current and previous ones."
    )


class CacheSettings(BaseModel):
    """Cache"""

    redis_url: SecretStr | None = Field(None, description="redis:// or rediss://. Unset or none: no Redis.")
    redis_password: SecretStr | None = Field(None, description="Its password, unless the URL has one.")
    redis_password_file: FilePath | None = Field(None, description="A file with that password.")
    redis_timeout: float = Field(0.25, gt=0, description="Seconds to wait for Redis before doing without.")
    cache_seconds: int = Field(3600, ge=1, description="How long Redis keeps a verdict.")

    @field_validator("redis_url")
    @classmethod
    def _check_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None or url.get_secret_value().lower() in ("", "none"):
            return None
        if not url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("must start with redis://, rediss:// or unix://")
        return url

    @model_validator(mode="after")
    def _read_redis_password(self) -> Self:
        self.redis_password = _secret(self.redis_password, self.redis_password_file)
        return self


class WorkerSettings(BaseModel):
    """Worker"""

    group: str = Field("modstream", min_length=1, description="The consumer group that the workers share.")
    start: Literal["earliest", "latest"] | datetime = Field(
        "earliest", description="Where a new group starts: earliest, latest or an ISO time (UTC by default)."
    )
    forward_headers: CommaList[str] = Field([], description="Headers to pass on, besides trace headers.")
    max_message_bytes: int = Field(
        1_000_000, ge=10_000, description="An event or dead letter is shortened to fit in this."
    )
    batch_size: int = Field(512, ge=1, description="The most records in a batch.")
    batch_wait: float = Field(
        0.005,
        ge=0,
        le=10,
        description="Seconds that a record waits for a fuller batch, unless the worker is idle.",
    )
    session_timeout: float = Field(
        10, ge=1, le=300, description="Seconds of silence after which a worker's partitions go to the others."
    )
    stall_timeout: float = Field(
        60, gt=0, description="Seconds with lag and no progress after which liveness fails."
    )
    startup_timeout: float = Field(20, ge=0, description="Seconds for which a new worker waits for Kafka.")
    shutdown_timeout: float = Field(20, gt=0, description="Seconds that a stopping worker has to finish.")

    @field_validator("start", mode="before")
    @classmethod
    def _read_time(cls, start: object) -> object:
        if start in ("earliest", "latest"):
            return start
        try:
            time = datetime.fromisoformat(str(start))
        except ValueError:
            raise ValueError("must be earliest, latest or a time such as 2027-01-02T12:00:00Z") from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)


class HttpSettings(BaseModel):
    """Listening"""

    http_host: str = Field("127.0.0.1", description="The address to listen on.")
    http_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="Unset: 9400 for worker, 9401 for trainer, 8080 for serve, 8081 for review. "
        "0 takes a free one.",
    )


class TokenSettings(BaseModel):
    """Access to serve and review"""

    http_token: SecretStr | None = Field(
        None, description="What a client must send. Unset: only loopback may be listened on."
    )
    http_token_file: FilePath | None = Field(None, description="A file with that token.")

    @model_validator(mode="after")
    def _read_token(self) -> Self:
        self.http_token = _secret(self.http_token, self.http_token_file)
        if self.http_token is not None and len(self.http_token.get_secret_value()) < 16:
            raise ValueError("http_token needs at least 16 characters: try openssl rand -hex 16")
        return self


class ServeSettings(BaseModel):
    """Serve"""

    http_queue: int = Field(
        2000,
        ge=1,
        description="Posts that may wait for the model before a 429. A long text counts as several.",
    )


class ReviewSettings(BaseModel):
    """Review page"""

    review_dir: Path | None = Field(
        None, description="A folder on a local disk, for the queue. Unset: review, in a local model store."
    )
    review_megabytes: int = Field(
        500, ge=1, description="The queue's size, past which new posts wait in Kafka."
    )
    review_sample: float = Field(
        0.02, ge=0, le=1, description="The largest share of allowed posts to show as checks. 0: none."
    )
    review_user_header: str | None = Field(
        None, description="The header in which your sign-in proxy names the moderator. Unset: the page asks."
    )


class TrainerSettings(BaseModel):
    """Trainer"""

    feedback_store: str | None = Field(
        None, description="A folder or an fsspec URL for the verdicts and their texts. Unset: model_store."
    )
    retrain_after: int = Field(200, ge=1, description="New verdicts that start a round.")
    retrain_interval: float = Field(300, ge=0, description="The fewest seconds between two rounds.")
    auto_release: bool = Field(
        True, description="If false, a model that passes the gate waits for `modstream model promote`."
    )
    moderator_limit: int = Field(
        200, ge=1, description="Posts past which one moderator weighs at most half as much as all the others."
    )
    flag_rise_limit: float = Field(
        0.005, ge=0, le=1, description="The share of traffic that a release may flag beyond the base model."
    )
    trust_rolled_back: CommaList[str] = Field(
        [], description="Rolled-back versions whose feedback is to be learned from again."
    )


WORKER_GROUPS = (
    KafkaSettings,
    TopicSettings,
    FieldSettings,
    ModelSettings,
    StoreSettings,
    CacheSettings,
    WorkerSettings,
    HttpSettings,
)
GROUPS = (
    KafkaSettings,
    TopicSettings,
    FieldSettings,
    ModelSettings,
    StoreSettings,
    CacheSettings,
    WorkerSettings,
    HttpSettings,
    TokenSettings,
    ServeSettings,
    ReviewSettings,
    TrainerSettings,
)
# These have no flag, because any user of a machine can read a command line.
SECRETS = ("kafka_password", "kafka_key_password", "redis_password", "http_token")


class Settings(
    BaseSettings,
    KafkaSettings,
    TopicSettings,
    FieldSettings,
    ModelSettings,
    StoreSettings,
    CacheSettings,
    WorkerSettings,
    HttpSettings,
    TokenSettings,
    ServeSettings,
    ReviewSettings,
    TrainerSettings,
):
    """All the groups. Once built, topic names have their prefix and passwords are read from their files."""

    model_config = SettingsConfigDict(
        env_prefix="MODSTREAM_", env_ignore_empty=True, extra="forbid", hide_input_in_errors=True
    )


def load_settings(config_file: Path | None = None, **flags: Any) -> Settings:
    """Flags that are None are not set. Raises ModstreamError, which never repeats a value."""
    in_file = read_toml(config_file) if config_file else {}
    for key in in_file:
        if key not in Settings.model_fields:
            close = difflib.get_close_matches(key.lower(), Settings.model_fields, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise ModstreamError(f"{config_file}: there is no setting {key!r}{hint}")
    _refuse_misspelt_variables()
    given = {name: value for name, value in flags.items() if value is not None}
    if re.search(r":[^/@]*@|[?&]password=", str(given.get("redis_url"))):
        raise ModstreamError(
            "other users can read a command line: put the password in MODSTREAM_REDIS_PASSWORD"
        )
    try:
        return Settings(**in_file | EnvSettingsSource(Settings)() | given)
    except ValidationError as error:
        raise ModstreamError(f"bad setting: {first_fault(error)}") from None


def _refuse_misspelt_variables() -> None:
    """Only near misses: Kubernetes sets variables such as MODSTREAM_PORT for a service of that name."""
    known = [f"MODSTREAM_{name.upper()}" for name in (*Settings.model_fields, "config")]
    for name in os.environ:
        if name.startswith("MODSTREAM_") and name not in known:
            for other in known:
                if DamerauLevenshtein.distance(name, other, score_cutoff=1) == 1:
                    raise ModstreamError(f"there is no setting {name}; did you mean {other}?")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ModstreamError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ModstreamError(f"{path} is not UTF-8: save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ModstreamError(f"{path} is not valid TOML: {error}") from None


def first_fault(error: ValidationError) -> str:
    """One line that names the key at fault, and not its value, which may be a secret."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] in ("path_not_file", "path_not_directory") and key in ("policy", "model"):
        message += f": {fault['input']}"
    return f"{key}: {message}" if key else message


def _secret(value: SecretStr | None, file: Path | None) -> SecretStr | None:
    if value or not file:
        return value
    try:
        return SecretStr(file.read_text(encoding="utf-8-sig").rstrip("\r\n"))
    except OSError, UnicodeDecodeError:
        raise ValueError(f"cannot read a password from {file}") from None
