import json
import tomllib

import kubernetes_validate
import pytest
import yaml
from cloudcoil.models.keda import v1alpha1 as keda
from cloudcoil.models.prometheus_operator import v1 as prometheus_operator

from stream.policy import PolicyFile
from stream.settings import SECRETS, load_settings
from tests.deploy.containers import IMAGE_ENV, assert_understood
from tests.deploy.programs import ALERTS, CHART, DASHBOARD, ROOT, TOKEN, attempt, run

EXAMPLE = ["--values", ROOT / "examples" / "helm-values.yaml"]
LEAST = ["--set", "image.repository=team/modstream,settings.kafka_bootstrap=kafka:9092"]
ON_GPUS = [
    *LEAST,
    "--set=worker.gpu=true,trainer.enabled=true,trainer.gpu=true,storeClaim=models,autoscaling.enabled=true",
    "--set=worker.pod.runtimeClassName=nvidia,settings.shutdown_timeout=45",
]
VARIANTS = pytest.mark.parametrize("values", [LEAST, EXAMPLE, ON_GPUS], ids=["least", "example", "gpu"])
CUSTOM_RESOURCES = {"keda.sh/v1alpha1": keda, "monitoring.coreos.com/v1": prometheus_operator}


def render(*values):
    """The manifests, by kind and name."""
    printed = run("helm", "template", "mod", CHART, "--namespace", "trust", *values)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(printed) if each}


def pods(manifests):
    deployments = {name: each for (kind, name), each in manifests.items() if kind == "Deployment"}
    return {name.removeprefix("mod-"): each["spec"]["template"]["spec"] for name, each in deployments.items()}


def settings_inside(container, pod, manifests, folder, monkeypatch):
    """Lays out the files and variables as a node would, with a made-up value for each secret."""
    [sources] = [volume["projected"]["sources"] for volume in pod["volumes"] if volume["name"] == "config"]
    files = dict(manifests["ConfigMap", sources[0]["configMap"]["name"]]["data"])
    files |= {source["secret"]["items"][0]["path"]: TOKEN for source in sources[1:]}
    for name, text in files.items():
        (folder / name).write_text(text)
    [mounted] = [mount["mountPath"] for mount in container["volumeMounts"] if mount["name"] == "config"]
    env = {each["name"]: each.get("value", TOKEN).replace(mounted, str(folder)) for each in container["env"]}
    assert_understood(container["args"], env)
    with monkeypatch.context() as inside:
        for name, value in (IMAGE_ENV | env).items():
            inside.setenv(name, value)
        return load_settings(folder / "settings.toml")


@VARIANTS
def test_the_chart_passes_lint_and_its_manifests_fit_their_schemas(values):
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, *values)
    for manifest in render(*values).values():
        if models := CUSTOM_RESOURCES.get(manifest["apiVersion"]):
            # A field that the schema lacks is dropped, and so shows as a difference.
            read = getattr(models, manifest["kind"]).model_validate(manifest)
            assert read.model_dump(mode="json", by_alias=True, exclude_unset=True) == manifest
        else:
            kubernetes_validate.validate(manifest, "1.25" if values is LEAST else "1.37", strict=True)


@VARIANTS
def test_each_container_takes_its_settings_and_has_time_to_drain(values, tmp_path, monkeypatch):
    manifests = render(*values)
    for pod in pods(manifests).values():
        assert pod["securityContext"]["runAsNonRoot"]
        for container in [*pod.get("initContainers", []), *pod["containers"]]:
            assert container["securityContext"]["readOnlyRootFilesystem"]
            settings = settings_inside(container, pod, manifests, tmp_path, monkeypatch)
            assert pod["terminationGracePeriodSeconds"] == settings.shutdown_timeout + 10


def test_the_examples_values_reach_the_worker(tmp_path, monkeypatch):
    manifests = render(*EXAMPLE)
    pod = pods(manifests)["worker"]
    settings = settings_inside(pod["containers"][0], pod, manifests, tmp_path, monkeypatch)
    assert (settings.input_topics, settings.model_store) == (["comments"], "s3://your-bucket/models")
    assert (settings.kafka_password.get_secret_value(), settings.kafka_ca_file.read_text()) == (TOKEN, TOKEN)
    assert tomllib.loads(settings.policy.read_text()) == {"review": {"risk": 0.6}}
    assert not PolicyFile(settings.policy).refused
    assert not any(kind == "Secret" for kind, _ in manifests)


def test_each_command_gets_only_its_own_token_and_keys():
    def secrets(pod):
        [container] = pod["containers"]
        tokens = [each["valueFrom"] for each in container["env"] if each["name"] == "MODSTREAM_HTTP_TOKEN"]
        keys = [each["secretRef"]["name"] for each in container["envFrom"]]
        return [*keys, *(each["secretKeyRef"]["key"] for each in tokens)]

    assert {command: secrets(pod) for command, pod in pods(render(*EXAMPLE)).items()} == {
        "worker": ["model-reader"],
        "trainer": ["store-writer"],
        "serve": ["model-reader", "serve-token"],
        "review": ["review-token"],
    }


def test_new_settings_replace_the_pods_and_a_new_policy_does_not():
    before = render(*EXAMPLE)["Deployment", "mod-worker"]
    assert render(*EXAMPLE, "--set=policy=[review]")["Deployment", "mod-worker"] == before
    assert render(*EXAMPLE, "--set=settings.batch_size=64")["Deployment", "mod-worker"] != before


def test_keda_logs_in_as_the_workers_do_and_stops_at_the_partitions():
    manifests = render(*EXAMPLE, "--set=settings.group=moderation")
    scaled = manifests["ScaledObject", "mod-worker"]["spec"]
    assert "replicas" not in manifests["Deployment", scaled["scaleTargetRef"]["name"]]["spec"]
    assert scaled["maxReplicaCount"] == 12
    [trigger] = scaled["triggers"]
    wanted = {"consumerGroup": "moderation", "sasl": "scram_sha512", "tls": "enable"}
    assert wanted.items() <= trigger["metadata"].items()
    login = manifests["TriggerAuthentication", trigger["authenticationRef"]["name"]]["spec"][
        "secretTargetRef"
    ]
    assert {each["parameter"]: (each["name"], each["key"]) for each in login} == {
        "username": ("kafka-login", "username"),
        "password": ("kafka-login", "password"),
        "ca": ("kafka-ca", "ca.crt"),
    }


def test_only_the_trainer_may_write_models_and_gpu_pods_ask_for_a_gpu():
    for command, pod in pods(render(*ON_GPUS)).items():
        [container] = pod["containers"]
        [store] = [mount for mount in container["volumeMounts"] if mount["name"] == "store"]
        assert store["mountPath"] == IMAGE_ENV["MODSTREAM_MODEL_STORE"]
        assert store["readOnly"] == (command != "trainer")
        assert container["image"].endswith("-cuda")
        assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
        assert {"name": "MODSTREAM_DEVICE", "value": "cuda"} in container["env"]


def test_each_selector_finds_its_own_pods():
    manifests = render(*EXAMPLE)
    selecting = [key for key in manifests if key[0] in ("Service", "PodDisruptionBudget", "PodMonitor")]
    assert len(selecting) == 8
    for kind, name in selecting:
        selector = manifests[kind, name]["spec"]["selector"]
        labels = manifests["Deployment", name]["spec"]["template"]["metadata"]["labels"]
        assert selector.get("matchLabels", selector) == labels


def test_a_releases_alerts_watch_its_own_jobs():
    manifests = render(*EXAMPLE)
    rules = json.dumps(manifests["PrometheusRule", "mod-alerts"]["spec"])
    assert '"modstream-' not in rules
    assert json.loads(rules.replace("trust/mod-", "modstream-")) == yaml.safe_load(ALERTS.read_text())
    assert manifests["ConfigMap", "mod-dashboard"]["data"]["modstream.json"] == DASHBOARD.read_text()


def test_the_chart_runs_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pods(render(*LEAST))["worker"]["containers"][0]["image"] == f"team/modstream:{version}-cpu"


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("image.repository=", "image.repository"),
        ("settings.kafka_bootstrap=", "settings.kafka_bootstrap"),
        *((f"settings.{name}=hunter2", f"secrets.{name}") for name in SECRETS),
        ("settings.redis_url=redis://:hunter2@redis", "secrets.redis_url"),
        ("settings.http_port=80", "settings.http_port"),
        ("worker.replicas=7", "more workers than partitions"),
        ("worker.replica=3", "replica"),
        ("trainer.enabled=true,settings.model_store=/tmp/models", "storeClaim"),
        ("storeClaim=models,settings.feedback_store=/tmp/verdicts", "settings.feedback_store"),
        ("settings.model_store=file:///data/store", "storeClaim"),
        ("review.enabled=true", "review.secrets.http_token"),
        ("secrets.http_token.name=both,secrets.http_token.key=token", "serve.secrets.http_token"),
        ("autoscaling.enabled=true,settings.kafka_username=me", "secrets.kafka_username"),
    ],
)
def test_values_that_could_not_work_are_refused_by_name(values, named):
    result = attempt("helm", "template", "mod", CHART, *LEAST, "--set", values)
    assert result.returncode
    assert named in result.stderr
    assert "hunter2" not in result.stderr
