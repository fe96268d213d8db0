from random import Random

import pytest
from typer.testing import CliRunner

from modstream.cli import build_app
from tests.model.toy_data import INSULT, WORDS, write_encoder, write_split

SMALL = {"width": 20, "rate": 0.01, "dropout": 0}
_SPLITS = {
    "trac1": ("train", "dev", "test_fb", "test_tw"),
    "olid": ("train", "test_a", "test_b", "test_c"),
    "offenseval2020": ("test_a", "test_b", "test_c"),
    "solid_train_b": ("train",),
    **dict.fromkeys(["hsol", "ktc_binary", "lexnorm15"], ("train", "test")),
}
SLANG = {"u": "you", "rl": "really like"}


def toy_row(bad, rng):
    """Has the fields of every set. Posts are all as long, so that an epoch is a few batches."""
    words = rng.choices([*WORDS[:6], *SLANG], k=4)
    if bad:
        words[rng.randrange(4)] = INSULT
    return {
        "id": str(rng.random()),
        "text": " ".join(words),
        "input": words,
        "output": [SLANG.get(word, word) for word in words],
        **dict(zip(["label", "label_a", "label_b", "label_c"], _LABELS[bad], strict=True)),
        "unt_conf_mean": 0.2 if bad else 0.8,
        "class": 0 if bad else 2,
        "toxic": bad,
    }


_LABELS = [("NAG", "NOT", "UNT", "GRP"), ("OAG", "OFF", "TIN", "IND")]


@pytest.fixture(scope="package")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), Random(0)
    for name, splits in _SPLITS.items():
        for split in splits:
            count = 300 if split == "train" else 30
            write_split(folder, name, split, [toy_row(index % 2, rng) for index in range(count)])
    entries = {"u": "university", "2day": "today"}
    write_split(
        folder, "dict_slang_ekphrasis", "all", [{"input": [a], "output": [b]} for a, b in entries.items()]
    )
    return folder


@pytest.fixture(scope="package")
def encoder(tmp_path_factory):
    return str(write_encoder(tmp_path_factory.mktemp("encoder")))


def run(*arguments):
    """What a command printed. It runs in this process: a new one would spend its time importing torch."""
    words = list(map(str, arguments))
    result = CliRunner().invoke(build_app(words[0]), words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def flags(**settings):
    return [f"--set={name}={value}" for name, value in (SMALL | settings).items()]


def cells(markdown):
    lines = (line for line in markdown.splitlines() if line.startswith("|"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
