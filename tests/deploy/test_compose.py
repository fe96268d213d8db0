import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from docker.utils.build import exclude_paths

from stream.settings import load_settings
from tests.deploy.containers import DOCKERFILE, IMAGE_ENV, assert_understood
from tests.deploy.programs import COMPOSE, ROOT, attempt, compose_services

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture(scope="module")
def services():
    return compose_services()


@pytest.fixture(scope="module")
def ours(services):
    return {name: service for name, service in services.items() if service["image"].startswith("modstream:")}


def test_every_port_is_on_loopback(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }


def test_every_mounted_file_exists(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    files = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert files
    assert [file for file in files if not file.is_file()] == []


def test_there_is_no_default_token():
    env = {name: value for name, value in os.environ.items() if not name.endswith("_TOKEN")}
    arguments = ["--file", COMPOSE / "compose.yaml", "--env-file", os.devnull, "config"]
    result = attempt("docker-compose", *arguments, env=env)
    assert result.returncode
    assert "_TOKEN" in result.stderr


def test_each_command_takes_its_arguments_and_settings(ours, monkeypatch):
    assert ours.keys() == {"topics", "worker", "trainer", "serve", "review"}
    for name, service in ours.items():
        assert service["read_only"]
        assert_understood(service["command"], service["environment"])
        for variable, value in (IMAGE_ENV | service["environment"]).items():
            monkeypatch.setenv(variable, value)
        settings = load_settings()
        writable = [mount["target"] for mount in service.get("volumes", []) if not mount.get("read_only")]
        assert writable == {"trainer": [settings.model_store], "review": [str(settings.review_dir)]}.get(
            name, []
        )
        if name != "topics":
            assert int(service["stop_grace_period"].removesuffix("s")) > settings.shutdown_timeout


def test_each_image_is_a_target_of_the_dockerfile_at_this_version(ours):
    built = {service["image"]: service["build"]["target"] for service in ours.values() if "build" in service}
    assert built.keys() == {service["image"] for service in ours.values()}
    for image, target in built.items():
        assert image == f"modstream:{PROJECT['project']['version']}-{target}"
        assert f"FROM base AS {target}\n" in DOCKERFILE


def test_prometheus_scrapes_each_command_that_runs_on(ours):
    jobs = yaml.safe_load((COMPOSE / "prometheus.yml").read_text())["scrape_configs"]
    assert {job["job_name"] for job in jobs} == {f"modstream-{name}" for name in ours if name != "topics"}


def test_the_build_sees_the_whole_package_and_nothing_else():
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    context = exclude_paths(str(ROOT), [line for line in lines if not line.startswith("#")])
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    tracked = subprocess.check_output(["git", "ls-files", *packages], cwd=ROOT, text=True).splitlines()
    assert {"models/shipped/weights.safetensors", *tracked} <= context
    others = {".dockerignore", "pyproject.toml", "constraints.txt", "README.md", "LICENSE"}
    assert {path.split("/")[0] for path in context} == {*packages, *others}
