import re
import tomllib
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from models.errors import ModstreamError
from stream.policy import Policy, PolicyFile
from stream.rules import SCORES, Rules
from tests.samples import verdict


def policy(toml):
    return Policy(Rules.model_validate(tomllib.loads(toml)))


def decision(policy, text="a post", **scores):
    return policy.decide(text, verdict(**scores))[0]


def test_the_default_reviews_from_a_half_and_never_blocks():
    assert Policy().decide("a", verdict(0.49)) == ("allow", [])
    assert Policy().decide("a", verdict(0.5)) == (
        "review",
        [{"rule": "risk", "value": 0.5, "threshold": 0.5}],
    )
    assert decision(Policy(), risk=1.0) == "review"


def test_a_foreign_post_is_never_allowed():
    assert decision(Policy(), status="unsupported_language") == "abstain"
    assert decision(Policy(), status="unsupported_language", risk=0.9) == "review"


@pytest.mark.parametrize(("status", "expected"), [("unscored", "review"), ("empty", "allow")])
def test_a_post_without_scores_is_decided_by_its_status(status, expected):
    bare = verdict(status=status)
    del bare["scores"]
    assert policy("review.risk = 0\nblock.risk = 0").decide("", bare)[0] == expected


@pytest.mark.parametrize("score", SCORES)
def test_any_score_can_have_a_threshold(score):
    ruling, reasons = policy(f"[block]\n{score} = 0.005").decide("a", verdict())
    assert (ruling, [reason["rule"] for reason in reasons]) == ("block", [score])
    assert decision(policy(f'[block]\n"{score}" = 0.95')) == "allow"


def test_a_harmless_post_is_not_flagged_for_whom_it_would_target():
    assert decision(policy("review.targeted = 0.5"), offensive=0.1, targeted=0.9) == "allow"
    assert decision(policy("review.targeted = 0.5"), offensive=0.9, targeted=0.9) == "review"


def test_reasons_name_each_rule_of_the_harshest_decision():
    rules = policy("block.risk = 0.9\nblock.categories.threat = 0.2\nterms.block = ['zorb']")
    assert rules.decide("a zorb", verdict(0.95)) == (
        "block",
        [
            {"rule": "categories.threat", "value": 0.3, "threshold": 0.2},
            {"rule": "risk", "value": 0.95, "threshold": 0.9},
            {"rule": "term", "value": "zorb"},
        ],
    )


TERMS = "terms.review = ['Zorblax', 'go away now', 'gob', 'sass', '1488', '🖕', 'c++', 'сволочь']"


@pytest.mark.parametrize(
    "text",
    [
        *("you ZORBLAX!", "z0rbl4x", "zorbl@x", "z*rblax", "zooooorblax", "z o r b l a x", "z.o.r.b.l.a.x"),
        *("zоrblаx", "ｚｏｒｂｌａｘ", "zor\u200bblax", "zörblax", "_zorblax_", "#zorblax", "zorblax's"),
        *("Go  away\nnow", "#GoAwayNow", "$a$$", "1488", "you🖕🏽too", "i like c++", "СВОЛОЧЬ"),
    ],
)
def test_a_disguise_does_not_escape_a_term(text):
    assert decision(policy(TERMS), text) == "review"


@pytest.mark.parametrize(
    "text", ["zorblaxes", "unzorblax", "go away", "goob", "sas", "5455", "21488", "*go*"]
)
def test_a_term_matches_only_whole_words(text):
    assert decision(policy(TERMS), text) == "allow"


def test_a_term_that_the_normalizer_uncovers_counts():
    edits = [{"start": 0, "end": 5, "to": "zorblax"}]
    assert decision(policy(TERMS), "zrblx", edits=edits) == "review"


def test_an_allowed_term_is_cut_out_and_the_rest_is_kept():
    rules = policy("terms.allow = ['noob', 'duck']")
    rest, reasons = rules.without_allowed("a n\u200b00b and a fool, NOOB", verdict())
    assert rest == "a and a fool,"
    assert reasons == [{"rule": "allowed_term", "value": "noob"}]
    assert rules.without_allowed("nub!", verdict(edits=[{"start": 0, "end": 3, "to": "noob"}]))[0] == "!"
    assert rules.without_allowed("noobish d*ck", verdict()) is None


def test_the_version_follows_the_rules_and_not_their_layout():
    assert policy("# Ours\n[review]\nrisk = 0.5").version == Policy().version
    assert policy("terms.allow = ['a', 'b']").version == policy("terms.allow = ['b', 'a']").version
    assert policy("terms.allow = ['a']").version != policy("terms.block = ['a']").version
    assert policy("review.risk = 0.6").version != Policy().version


@pytest.mark.parametrize(
    ("toml", "fault"),
    [
        ("review.risk = 50", "review.risk"),
        ("review.risk = nan", "review.risk"),
        ("review.risk = '0.5'", "review.risk"),
        ("block.risk = true", "block.risk"),
        ("block.categories.spam = 0.5", "block.categories.spam"),
        ("reveiw.risk = 0.5", "reveiw"),
        ("terms.block = 'zorb'", "terms.block"),
        ("terms.block = ['zorb', ' ']", "terms.block.1"),
        ("terms.block = ['zorb']\nterms.allow = ['Zorb']", "terms.allow"),
        ("[review", "line 1|end of document"),
        ("", "empty"),
    ],
)
def test_a_bad_file_is_refused_with_the_key_at_fault(tmp_path, toml, fault):
    (path := tmp_path / "policy.toml").write_text(toml)
    with pytest.raises(ModstreamError, match=fault):
        PolicyFile(path)


def test_a_change_is_taken_up_and_a_bad_one_leaves_the_old_policy(tmp_path):
    (path := tmp_path / "policy.toml").write_text("review.risk = 0.9")
    file = PolicyFile(path)
    assert decision(file.refresh(), risk=0.3) == "allow"

    path.write_text("review.risk = 0.25")
    assert decision(file.refresh(), risk=0.3) == "review"

    with capture_logs() as logs:
        path.write_text("review.risk = 25")
        assert decision(file.refresh(), risk=0.3) == decision(file.refresh(), risk=0.3) == "review"
        path.unlink()
        assert decision(file.refresh(), risk=0.3) == "review"
    assert file.refused
    assert len(logs) == 2
    assert "review.risk" in logs[0]["fault"]

    path.write_text("review.risk = 0.9")
    assert decision(file.refresh(), risk=0.3) == "allow"
    assert not file.refused


def test_the_manuals_example_is_a_valid_policy():
    page = (Path(__file__).parents[1] / "docs" / "policy.md").read_text()
    example = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    assert decision(policy(example), risk=0.99) == "block"
    assert all(f"`{score}`" in page for score in SCORES)
