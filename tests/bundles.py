"""Real bundles that differ from the shipped one, made without training."""

from models.bundle import MANIFEST, SHIPPED, Bundle
from models.heads import RISK


def variant(folder, shift, replaced=None):
    """The shipped network with `shift` added to the logit of its risk. `replaced` is bytes by file name."""
    folder.mkdir(parents=True)
    replaced = replaced or {}
    for path in SHIPPED.iterdir():
        if path.name != MANIFEST:
            (folder / path.name).write_bytes(replaced.get(path.name) or path.read_bytes())
    manifest = Bundle.open(SHIPPED).manifest
    for scaling in (manifest.calibration.early, manifest.calibration.late):
        scaling.offset[RISK] += shift
    return Bundle.seal(folder, manifest)


def filler(folder, number):
    """A few bytes that pass for a bundle until they are run."""
    folder.mkdir(parents=True)
    for path in SHIPPED.iterdir():
        (folder / path.name).write_bytes(b"%d" % number)
    return Bundle.seal(folder, Bundle.open(SHIPPED).manifest)
