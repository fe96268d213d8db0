import re
import resource
import shutil
from pathlib import Path

from stream.releases import promote, read_releases, roll_back
from tests.bundles import filler
from tests.tools import fails, succeeds, write


def test_a_folder_is_promoted_listed_shown_and_used_by_check(kafka, settings, shelf, strict, tmp_path):
    pruned, rolled_back, previous, refused = (shelf.put(filler(tmp_path / str(n), n)) for n in range(4))
    for version in (previous, rolled_back):
        promote(settings, shelf, version)
    roll_back(settings, shelf)
    for version in (pruned, refused):
        shelf.put_report(
            {"schema_version": 1, "model": version, "decision": "refused", "reasons": ["no gain"]}
        )

    printed = succeeds("model", "promote", strict.folder, "--keep-models", 4)
    assert printed == f"Released {strict.version}, in place of {previous}.\nPruned {pruned}.\n"
    table, last_round = succeeds("model", "list").split("\n\n")
    assert [
        (row[0], row[1], row[3]) for row in (re.split("  +", line) for line in table.splitlines()[1:])
    ] == [
        (strict.version, "current", "-"),
        (refused, "never released", "refused"),
        (previous, "previous", "-"),
        (rolled_back, "rolled back", "-"),
        ("shipped", "earlier", "-"),
    ]
    assert last_round.endswith("refused\n  no gain\n")
    assert "no gain" in succeeds("model", "show", pruned)
    assert re.search(
        f"bundle +verified.*{previous} -> {strict.version}", succeeds("model", "show"), re.DOTALL
    )

    write(kafka, settings.input_topics[0], [{"id": "1", "text": "what a lovely day"}])
    assert re.search(rf"The model is {strict.version}\..*\nflagged +1 ", succeeds("check"), re.DOTALL)
    shutil.rmtree(settings.model_store)
    assert "the shipped one, since no release could be had" in succeeds("check")
    assert succeeds("model", "promote", "shipped") == f"Released shipped, in place of {strict.version}.\n"
    assert read_releases(settings).current is None
    assert strict.version in read_releases(settings).rolled_back


def test_a_promotion_that_fails_is_one_line_and_releases_nothing(settings, shelf, strict, tmp_path):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    assert "is not a model's version" in fails("model", "promote", "../absent")
    assert "cannot be run" in fails("model", "promote", filler(tmp_path / "filler", 1).folder)
    assert not Path(settings.model_store).exists()
    assert "File too large" in fails("model", "promote", strict.folder, preexec_fn=fill_the_disk)
    assert (shelf.versions(), read_releases(settings).history) == ([], [])
