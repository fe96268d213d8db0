"""The one way in which a command takes `--config` and flags for settings."""

import functools
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from stream.settings import SECRETS, load_settings

Command = Callable[..., None]

_CONFIG = typer.Option("--config", envvar="MODSTREAM_CONFIG", metavar="FILE", help="A TOML file of settings.")


def with_settings(*groups: type[BaseModel]) -> Callable[[Command], Command]:
    """Gives a command a flag for each setting of `groups`, and passes it `Settings` as its first argument.

    Settings outside those groups still come from the environment and the file.
    """
    fields = {
        name: field for group in groups for name, field in group.model_fields.items() if name not in SECRETS
    }

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in fields}
            _log_to_stderr()
            command(load_settings(config, **flags), **arguments)

        own = list(inspect.signature(command, eval_str=True).parameters.values())[1:]
        added = [_flag("config", Annotated[Path | None, _CONFIG])]
        added += [_flag(name, Annotated[str | None, _option(name, field)]) for name, field in fields.items()]
        # Typer reads a command's options from these two.
        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return run

    return decorate


def shown_default(field: FieldInfo) -> str:
    """A setting's default as a person would type it, or nothing."""
    if isinstance(field.default, list):
        return ",".join(field.default)
    return "" if field.default is None else str(field.default)


def _log_to_stderr() -> None:
    """Standard output, where structlog writes unless told, is for a command's result."""
    import structlog

    structlog.configure(
        processors=[structlog.processors.LogfmtRenderer(key_order=["event"])],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )


def _option(name: str, field: FieldInfo) -> Any:
    default = shown_default(field)
    description = f"{field.description}  [default: {default}]" if default else field.description
    return typer.Option("--" + name.replace("_", "-"), metavar="VALUE", help=description)


def _flag(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
