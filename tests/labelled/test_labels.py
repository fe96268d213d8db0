import pytest

from models.errors import ModstreamError
from trainer.labelled.labels import Labels
from trainer.labelled.sample import read_sample


@pytest.mark.parametrize(
    ("values", "meaning"),
    [
        ([1, 1.0, True, "1", "1.0", "1,00", "TRUE", " Yes ", "y", "Abusive"], True),
        ([0, 0.0, False, "0", "0.0", "0,00", "False", "NO", "n", "harmless"], False),
    ],
)
def test_labels_are_read_as_people_write_them(values, meaning):
    assert {Labels().read({"label": value}) for value in values} == {meaning}


@pytest.mark.parametrize("record", [{"flagged": "y"}, {"labels": {"flagged": True}}, {"labels.flagged": "1"}])
def test_the_usual_places_need_no_flag(record):
    assert Labels().read(record) is True


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"label": "maybe"}, "--abusive 'maybe', --harmless 'maybe' or --skip 'maybe'"),
        ({"label": 0.7}, "--abusive '0.7'"),
        ({"label": "-1"}, "--skip '-1'"),
        ({"label": " "}, "--harmless ''"),
        ({"label": None}, "--skip ''"),
        ({"label": [1, 0]}, "not one value.*--label-field"),
        ({"toxic": 1}, "no label at .*--label-field"),
        ({"label": 0, "flagged": "yes"}, "label is '0' but flagged is 'yes'.*--label-field"),
    ],
)
def test_a_doubtful_label_names_its_line_and_the_flag(record, message):
    with pytest.raises(ModstreamError, match=f"^a.csv: line 7: .*{message}"):
        read_sample("a.csv", [(7, {"id": "1", "text": "hello"}, record)], Labels())


def test_flags_settle_a_teams_own_labels():
    labels = Labels("review.verdict", abusive=["Hate"], harmless=[""], skipped=["?"])
    values = ["hate", "", "?", "yes"]
    assert [labels.read({"review": {"verdict": value}}) for value in values] == [True, False, None, True]


def test_naming_one_number_of_a_scale_leaves_the_others_in_doubt():
    with pytest.raises(ModstreamError, match="--abusive '0'"):
        Labels(harmless=["2"]).read({"label": 0})


def test_a_label_cannot_have_two_meanings():
    with pytest.raises(ModstreamError, match="only one of"):
        Labels(abusive=["spam"], skipped=["Spam"])


def test_feedback_keeps_the_last_verdict_and_leaves_out_other_labels():
    feedback = [("a", {"flagged": True}), ("b", {"target": "group"}), ("a", {"flagged": False})]
    rows = [
        (line, {"id": f"row-{line}", "text": "hello"}, {"post_id": post, "labels": labels})
        for line, (post, labels) in enumerate(feedback, 1)
    ]
    sample = read_sample("feedback", rows, Labels())
    assert [(row.line, row.abusive) for row in sample.rows] == [(3, False)]
    assert (sample.unlabelled, sample.superseded) == (1, 1)
