"""What the image does with a container's arguments and variables, without an engine."""

import re

import typer.main

from modstream.cli import build_app
from stream.settings import Settings
from tests.deploy.programs import ROOT

DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"(MODSTREAM_\w+)=(\S+)", DOCKERFILE))


def assert_understood(arguments, env):
    """The command line has these arguments, and each variable is a setting."""
    command = typer.main.get_command(build_app(arguments[0]))
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context(command.name, list(arguments))
    known = {f"MODSTREAM_{name.upper()}" for name in (*Settings.model_fields, "config")}
    assert set(IMAGE_ENV | env) <= known
