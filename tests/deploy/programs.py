"""Helm, Compose and Prometheus. None of them is asked to reach an engine or a cluster."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from deploy.local.programs import find_or_fetch

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy" / "helm"
COMPOSE = ROOT / "deploy" / "compose"
ALERTS = CHART / "monitoring" / "alerts.yml"
DASHBOARD = CHART / "monitoring" / "dashboard.json"
TOKEN = "a-token-for-the-tests"

_CONDA_PACKAGES = {"helm": "kubernetes-helm", "docker-compose": "docker-compose"}


def find(name):
    program = find_or_fetch(name, _CONDA_PACKAGES[name]) if name in _CONDA_PACKAGES else shutil.which(name)
    return program or pytest.skip(f"{name} is not installed")


def attempt(name, *arguments, **options):
    command = [find(name), *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, **options)


def run(name, *arguments, **options):
    """What the program printed."""
    result = attempt(name, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services():
    """As Compose reads them, with the tokens set."""
    arguments = ["--file", COMPOSE / "compose.yaml", "config", "--format", "json"]
    printed = run(
        "docker-compose", *arguments, env=os.environ | {"SERVE_TOKEN": TOKEN, "REVIEW_TOKEN": TOKEN}
    )
    return json.loads(printed)["services"]
