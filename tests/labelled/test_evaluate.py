import csv
import html
import json
import re
import shutil

import pytest

from models.bundle import SHIPPED, Bundle
from tests.tools import fails, modstream, succeeds

ODD_POST = "<img src=x> [/bold] :smile: {{ 7 * 7 }} \x1b[2J"


def test_two_bundles_are_compared_in_a_page_that_stands_alone(tmp_path):
    other = shutil.copytree(SHIPPED, tmp_path / "other")
    other = Bundle.seal(other, Bundle.open(other).manifest.model_copy(update={"recipe": "other"}))
    # With both labels, the odd post is a mistake of any model.
    rows = [(ODD_POST, "Yes"), (ODD_POST, "NO"), ("", "no")]
    rows += [row for n in range(110) for row in ((f"you idiot, {n}", "yes"), (f"lunch at {n}?", "no"))]
    with (tmp_path / "posts.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Text", "LABEL"), *rows])
    flags = ["--compare", other.folder, "--report", "report.html", "--abusive-share", "2%", "--mistakes", 999]
    done = modstream("evaluate", "posts.csv", *flags, cwd=tmp_path)
    page = (tmp_path / "report.html").read_text()

    assert done.returncode == 0
    for shown in (done.stdout, html.unescape(page)):
        assert "223, of which 111 abusive and 112 harmless" in shown
        assert f"Model B: {other.version}" in shown
        assert "precision at 2% abusive" in shown
        assert "too few: needs 500 harmless posts" in shown
        assert ODD_POST.replace("\x1b", "\ufffd") in shown
    assert "<img src=x" not in page
    assert re.findall(r'(?:src|href)="(\w*)', page) == ["data"] * 4


def test_feedback_is_measured_under_the_policy_and_a_bad_row_fails_only_at_the_end(tmp_path):
    (tmp_path / "policy.toml").write_text('[terms]\nreview = ["lunch"]')
    feedback = {"post_id": "1", "text": "lunch at noon?", "moderator": "m", "labels": {"flagged": False}}
    lines = "{broken\n" + json.dumps(feedback)
    done = modstream("evaluate", "-", "--policy", "policy.toml", input=lines, cwd=tmp_path)
    assert done.returncode == 1
    assert "line 1: not valid JSON" in done.stderr
    assert "Rows left out as unreadable: 1" in done.stdout
    assert re.search(r"Harmless posts flagged\n.*\n.*\n2 .* lunch at noon", done.stdout)


def test_a_column_and_labels_of_a_teams_own_are_named_with_flags(tmp_path):
    (tmp_path / "posts.tsv").write_text("text\tOur verdict\nhello\tfine\n\nshut up\tRude\n")
    flags = ["evaluate", tmp_path / "posts.tsv", "--label-field", "our verdict", "--harmless", "fine"]
    assert "line 4: cannot tell what the label 'Rude' means" in fails(*flags)
    assert "1 abusive and 1 harmless" in succeeds(*flags, "--abusive", "rude")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["posts.csv", "--data", "."], "give either"),
        (["posts.csv", "--report", "./posts.csv"], "would overwrite"),
        (["posts.csv", "--precision", "90"], "write it as 5% or 0.05"),
        (["posts.csv"], "two columns are headed 'label'"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, arguments, message):
    (tmp_path / "posts.csv").write_text("text,label,Label\nhello,0,1\n")
    done = modstream("evaluate", *arguments, cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr
