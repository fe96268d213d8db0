from datetime import UTC, datetime
from pathlib import Path

import pytest

from models.errors import ModstreamError
from modstream.settings_page import settings_page
from stream.settings import GROUPS, Settings, load_settings

SECRET = "hunter2-is-secret"


def refusal(config=None, **flags):
    with pytest.raises(ModstreamError) as caught:
        load_settings(config, **flags)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture
def config(tmp_path):
    return tmp_path / "modstream.toml"


def test_flags_win_over_the_environment_and_the_environment_over_the_file(config, monkeypatch):
    config.write_text('group = "file"\nbatch_size = 1\nhttp_port = 1\n')
    monkeypatch.setenv("MODSTREAM_BATCH_SIZE", "2")
    monkeypatch.setenv("MODSTREAM_HTTP_PORT", "2")
    monkeypatch.setenv("MODSTREAM_GROUP", "")
    settings = load_settings(config, http_port="3", batch_size=None)
    assert (settings.group, settings.batch_size, settings.http_port) == ("file", 2, 3)


def test_defaults_stay_on_loopback_and_use_no_cache():
    settings = load_settings()
    assert settings.http_host == "127.0.0.1"
    assert settings.kafka_bootstrap.startswith("127.0.0.1:")
    assert settings.redis_url is None
    assert load_settings(redis_url="none").redis_url is None


def test_prefix_goes_only_before_default_topic_names():
    settings = load_settings(topic_prefix="eu-", dead_topic="graveyard")
    assert settings.input_topics == ["eu-posts.raw"]
    assert settings.labelled_topic == "eu-posts.labelled"
    assert settings.dead_topic == "graveyard"
    assert load_settings().input_topics == ["posts.raw"]


def test_lists_come_with_commas_or_as_arrays(config, monkeypatch):
    config.write_text('extra_fields = ["lang", "thread.id"]')
    monkeypatch.setenv("MODSTREAM_INPUT_TOPICS", "chat, forum")
    settings = load_settings(config)
    assert settings.input_topics == ["chat", "forum"]
    assert settings.extra_fields == ["lang", "thread.id"]


def test_a_start_time_without_a_zone_is_utc(config):
    config.write_text("start = 2027-01-02T13:00:00+01:00")
    noon = datetime(2027, 1, 2, 12, tzinfo=UTC)
    assert load_settings(start="2027-01-02T12:00").start == load_settings(config).start == noon


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"threads": "0"}, "threads"),
        ({"device": "tpu"}, "device"),
        ({"start": "yesterday"}, "start"),
        ({"text_field": "[title,"}, "text_field"),
        ({"id_field": "to_strnig(id)"}, "id_field"),
        ({"policy": "no-such-policy.toml"}, "policy"),
        ({"dead_topic": "no spaces"}, "dead_topic"),
        ({"labelled_topic": "posts.raw"}, "labelled_topic"),
        ({"kafka_security_protocol": "SASL_SSL"}, "kafka_username"),
        ({"kafka_ca_file": __file__}, "kafka_security_protocol"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(flags, named):
    assert named in refusal(**flags)


def test_a_misspelt_key_is_refused_with_the_right_one(config):
    config.write_text('kafka_bootsrap = "kafka:9092"')
    assert "did you mean kafka_bootstrap" in refusal(config)


def test_a_file_saved_on_windows_is_read(config):
    config.write_bytes(b'\xef\xbb\xbfgroup = "a"\r\n')
    assert load_settings(config).group == "a"


def test_a_password_is_read_from_its_file_and_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("MODSTREAM_REDIS_URL", f"rediss://:{SECRET}@127.0.0.1")
    (file := tmp_path / "password").write_text(SECRET + "\n")
    settings = load_settings(
        kafka_security_protocol="SASL_SSL",
        kafka_username="modstream",
        kafka_password_file=file,
    )
    assert settings.kafka_password.get_secret_value() == SECRET
    assert SECRET not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    "line",
    [
        f'kafka_password = "{SECRET}"',
        f'kafka_pasword = "{SECRET}"',
        f"kafka_password = {SECRET}",
        f'kafka_password = ["{SECRET}"]',
        f'kafka_password_file = "{SECRET}"',
        f'redis_url = "http://:{SECRET}@127.0.0.1"',
    ],
)
def test_no_error_holds_a_secret(config, line):
    config.write_text(line)
    assert SECRET not in refusal(config)


def test_the_settings_page_is_current():
    page = Path(__file__).parents[1] / "docs" / "settings.md"
    assert page.read_text() == settings_page(), "run: python -m modstream.settings_page > docs/settings.md"
    assert {name for group in GROUPS for name in group.model_fields} == set(Settings.model_fields)


def test_a_redis_password_is_refused_as_a_flag():
    with pytest.raises(ModstreamError, match="MODSTREAM_REDIS_PASSWORD") as refusal:
        load_settings(redis_url="redis://:sesame@localhost:6379")
    assert "sesame" not in str(refusal.value)


def test_a_misspelt_variable_is_refused_but_a_foreign_one_is_not(monkeypatch):
    monkeypatch.setenv("MODSTREAM_PORT", "tcp://127.0.0.1:80")
    load_settings()
    monkeypatch.setenv("MODSTREAM_POLCY", "policy.toml")
    with pytest.raises(ModstreamError, match="did you mean MODSTREAM_POLICY"):
        load_settings()
