import shlex
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from math import ceil

import orjson
import pytest
import torch

from models.errors import ModstreamError
from models.moderator import Moderator
from tests.model.toy_data import INSULT
from tests.papers.conftest import SMALL, cells, flags, run
from tests.tools import fails
from trainer.corpus import Corpus
from trainer.papers import recipes
from trainer.papers.options import JointOptions, TwoLayerOptions, to_options
from trainer.papers.reproducing import reproduce
from trainer.papers.results import Results
from trainer.papers.rows import QUEUE, TABLES
from trainer.papers.tasks import Labelled, examples
from trainer.papers.two_layer import TwoLayerModel

ABUSIVE, HARMLESS = f"they {INSULT} this garden", "u like this garden"


@pytest.fixture(scope="module")
def joint(tmp_path_factory, data, encoder):
    out = tmp_path_factory.mktemp("joint")
    settings = flags(warm_epochs=16, epochs=3, augment=False, width=40, rate=0.003)
    run("train", "paper-joint", "--data", data, "--out", out, "--encoder", encoder, *settings)
    return out


@pytest.fixture(scope="module")
def two_layer(tmp_path_factory, data, encoder):
    out = tmp_path_factory.mktemp("two-layer")
    run(
        "train",
        "paper-two-layer",
        "--data",
        data,
        "--out",
        out,
        "--encoder",
        encoder,
        *flags(task="b", epochs=4),
    )
    return out


def f1_by_test(printed):
    return {test: float(value) for test, measure, value, _ in cells(printed) if measure == "F1"}


def read_lines(path):
    return list(map(orjson.loads, path.read_bytes().splitlines()))


def test_the_joint_recipe_learns_to_classify_and_to_normalize(joint, data, tmp_path):
    scores = f1_by_test(run("evaluate", "--data", data, "--model", joint, "--predictions", tmp_path / "out"))
    assert min(scores["FB"], scores["TW"]) > 85
    assert scores["Lexnorm15"] > 60
    assert [line["test"] for line in read_lines(tmp_path / "out")][::30] == ["FB", "TW", "Lexnorm15"]


def test_the_two_layer_recipe_learns_in_both_branches(two_layer, data):
    assert f1_by_test(run("evaluate", "--data", data, "--model", two_layer))["OffensEval 2020"] > 85
    stages = recipes.load(two_layer).manifest.stages
    assert [stage.name for stage in stages] == ["mlp", "lstm"]
    assert all(stage.curve[stage.chosen_epoch - 1]["classification"] > 85 for stage in stages)


@pytest.mark.parametrize(
    "settings",
    [
        {"normalization": "none", "network": "rcnn", "task": "hsol", "vectors": "random"},
        {"normalization": "none", "network": "cnn-gru", "task": "jigsaw", "vectors": "random"},
        {"network": "gru", "task": "olid", "vectors": "random", "warm_epochs": 1},
    ],
)
def test_the_baselines_learn(data, tmp_path, settings):
    recipes.train(JointOptions(**SMALL, **settings, epochs=2), Corpus(data), tmp_path)
    model = recipes.load(tmp_path).model
    assert [model.label(each) == model.task.harmless for each in model.chances([ABUSIVE, HARMLESS])] == [
        False,
        True,
    ]


def test_predictions_are_written_for_a_file_without_labels(joint, tmp_path):
    posts = [ABUSIVE, HARMLESS, "", "\u200b", "garden " * 5000]
    (tmp_path / "posts.jsonl").write_bytes(b"\n".join(orjson.dumps({"text": text}) for text in posts))
    run("evaluate", tmp_path / "posts.jsonl", "--model", joint, "--predictions", tmp_path / "out.jsonl")
    lines = read_lines(tmp_path / "out.jsonl")
    assert [line["id"] for line in lines] == [f"row-{number}" for number in range(1, 6)]
    assert [line["label"] for line in lines[:2]] == ["OAG", "NAG"]
    assert "you" in lines[1]["normalized"].split()


def test_a_file_is_measured_by_the_models_classes_or_as_abusive_and_harmless(joint, data, encoder, tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text(f"text,Label\n{ABUSIVE},oag\n{HARMLESS},NAG\nhello,unsure\n")
    with pytest.raises(ModstreamError, match="line 4: the label 'unsure' is none of NAG, CAG, OAG"):
        run("evaluate", path, "--model", joint)
    assert f1_by_test(run("evaluate", path, "--model", joint, "--skip", "unsure")) == {"2 posts": 100}

    recipes.train(TwoLayerOptions(**SMALL, encoder=encoder, epochs=4), Corpus(data), tmp_path / "a")
    for abusive, harmless in (("yes", "no"), ("oag", "NAG")):
        path.write_text("text,label\n" + f"{ABUSIVE},{abusive}\n{HARMLESS},{harmless}\n" * 20)
        printed = run("evaluate", path, "--model", joint, "--compare", tmp_path / "a")
        assert "Model B: paper-two-layer-" in printed
        assert printed.count("1.00 (") == 2  # Each model's AUC.


def test_what_a_papers_bundle_cannot_answer_is_refused(joint, two_layer, tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text(f"text,label\n{ABUSIVE},yes\n{HARMLESS},no\n")
    for models in (["--model", two_layer], ["--model", joint, "--compare", two_layer]):
        with pytest.raises(ModstreamError, match=r"does not tell abusive from harmless.*UNT, TIN"):
            run("evaluate", path, *models)

    (tmp_path / "policy.toml").touch()
    with pytest.raises(ModstreamError, match="no policy applies"):
        run("evaluate", path, "--model", joint, "--policy", tmp_path / "policy.toml")

    path.write_text(f"text\n{ABUSIVE}\n")
    with pytest.raises(ModstreamError, match=r"no post has a label.*--predictions"):
        run("evaluate", path, "--model", joint)


def test_the_command_that_train_suggests_works_and_says_what_is_only_a_try(data, encoder, tmp_path):
    options = ["--data", data, "--out", tmp_path / "a try", "--encoder", encoder, "--limit", 16]
    printed = run("train", "paper-two-layer", *options, *flags(epochs=1))
    suggested = shlex.split(printed.partition("Measure it with modstream")[2])
    printed = run(*suggested, "--limit", 8)
    assert "trained with --limit 16" in printed
    assert "only the first 8 rows" in printed
    assert len({path.stat().st_mode for path in (tmp_path / "a try").iterdir()}) == 1


def test_a_bundle_holds_no_pickle_and_is_refused_once_changed(joint, tmp_path):
    copy = shutil.copytree(joint, tmp_path / "copy")
    assert {path.name for path in copy.iterdir()} == {
        "manifest.json",
        "vocabulary.json",
        "weights.safetensors",
    }
    (copy / "vocabulary.json").write_text("{}")
    with pytest.raises(ModstreamError, match=r"vocabulary\.json does not match its hash"):
        recipes.load(copy)


def test_a_papers_bundle_is_not_served(two_layer):
    with pytest.raises(ModstreamError, match=r"from the paper-two-layer recipe.*train serving"):
        Moderator.load(two_layer)
    assert "from the paper-two-layer recipe" in fails("score", "--text", "hello", "--model", two_layer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper-joint", "--set", "colour=red"], "no setting 'colour'; it has seed"),
        (["paper-joint", "--set", "dropout=2"], "--set dropout: Input should be less than 1"),
        (["paper-joint", "--set", "network=rcnn"], "rcnn has no encoder to share"),
        (["paper-joint", "--posts", "5"], "--posts goes with the serving recipe"),
        (["paper-two-layer", "--limit", "1"], "too few labelled rows"),
        (["serving", "--set", "seed=1"], "go with the papers' recipes"),
    ],
)
def test_settings_that_cannot_work_are_refused(data, tmp_path, arguments, message):
    with pytest.raises(ModstreamError, match=message):
        run("train", *arguments, "--data", data, "--out", tmp_path)


def test_every_line_of_every_table_is_queued_with_settings_of_its_own():
    rows = {line.row for table in TABLES.values() for line in table.lines}
    assert rows == {row for row, _ in QUEUE}
    assert len({to_options(row.recipe, dict(row.settings)) for row in rows}) == len(rows)


def test_a_table_is_made_once_and_says_what_was_not_run(data, encoder, tmp_path):
    command = [
        "reproduce",
        "--data",
        data,
        "--out",
        tmp_path,
        "--limit",
        16,
        *flags(encoder=encoder, epochs=1),
    ]
    assert [line[-2] for line in cells(run(*command, "two-layer-2", "--seeds", 0))[2:]] == ["not run"] * 3
    printed = run(*command, "two-layer-2", "--seeds", 2)
    title, accuracy, paper, *_, seeds, _ = cells(printed)[-1]
    assert (title, "±" in accuracy, paper, seeds) == ("both", True, "72.5", "2")
    assert len(list(tmp_path.glob("cache/stage-*"))) == 2 * 2  # Together, the branches are not trained again.

    shutil.rmtree(tmp_path / "bundles")
    assert run(*command, "two-layer-2", "--seeds", 2) == printed
    assert not (tmp_path / "bundles").exists()


def test_the_figures_are_drawn(data, tmp_path):
    options = ["--data", data, "--out", tmp_path, "--limit", 4, "--seeds", 1]
    settings = flags(vectors="random", epochs=1, warm_epochs=1)
    run("reproduce", "figure-3", "figure-4", "figure-5", *options, *settings)
    for number, words in ((3, "pipeline"), (4, "cold start"), (5, "shared encoder")):
        assert words in (tmp_path / f"figure-{number}-try.svg").read_text()

    shutil.rmtree(tmp_path / "bundles")
    assert "(figure-5-try.svg)" in run("reproduce", "figure-5", *options, *settings, "--seeds", 0)
    assert not (tmp_path / "bundles").exists()


def test_a_run_that_another_process_has_is_left_for_last_and_taken_up_if_that_one_dies(
    data, encoder, tmp_path
):
    results = Results(tmp_path, Corpus(data, 16), SMALL | {"encoder": encoder, "epochs": 1})
    first, *others = [line.row for line in TABLES["two-layer-2"].lines]
    with ThreadPoolExecutor(1) as thread:
        with results.claim(first, 0):
            reproducing = thread.submit(reproduce, ["two-layer-2"], results, 1)
            deadline = time.monotonic() + 120
            while not all(map(results.of, others)):
                assert not wait([reproducing], 0.05).done
                assert time.monotonic() < deadline
            assert not results.of(first)
        reproducing.result()
    assert results.of(first)


@pytest.mark.parametrize(("balanced", "expected"), [(False, 0.1), (True, 0.5)])
def test_a_balanced_loss_learns_no_prior(encoder, tmp_path, balanced, expected):
    posts = [Labelled(HARMLESS, label) for label in ["NOT"] * 27 + ["OFF"] * 3]
    options = TwoLayerOptions(**SMALL, encoder=encoder, branches="mlp", balanced=balanced, epochs=1)
    model = TwoLayerModel(options, tmp_path, torch.device("cpu"))
    list(model.fit(posts * 64, posts, tmp_path))
    assert model.chances([HARMLESS])[0][1] == pytest.approx(expected, abs=0.15)


def test_a_share_of_the_training_posts_is_all_that_is_read(data, encoder, tmp_path):
    options = TwoLayerOptions(**SMALL, encoder=encoder, branches="mlp", epochs=1, training_share=0.01)
    recipes.train(options, Corpus(data), tmp_path / "out", tmp_path)
    train, dev = examples(Corpus(data), "a")
    with closing(sqlite3.connect(next(tmp_path.glob("*.sqlite")))) as features:
        (read,) = features.execute("SELECT count(*) FROM posts").fetchone()
    assert 0 < read - len(set(dev)) <= ceil(len(train) / 100)
