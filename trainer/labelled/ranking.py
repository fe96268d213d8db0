"""How well a model puts abusive posts above harmless ones, whatever the threshold."""

import numpy as np

from trainer.labelled.curve import Bools, Floats


def auc(abusive: Bools, risk: Floats) -> float:
    return float(_share_below(risk[abusive], risk[~abusive]).mean())


def auc_margin(abusive: Bools, first: Floats, second: Floats | None = None) -> float:
    """Half the 95% interval of an AUC, or of the gap between two on the same posts (DeLong's method)."""
    variance = 0.0
    for kind in (abusive, ~abusive):
        shares = _share_below(first[kind], first[~kind])
        if second is not None:
            shares -= _share_below(second[kind], second[~kind])
        # With half a post out of place, so that a flawless ranking of a few posts is not taken as certain.
        variance += shares.var(ddof=1) / len(shares) + (0.5 / len(shares)) ** 2
    return 1.96 * float(np.sqrt(variance))


def _share_below(risk: Floats, others: Floats) -> Floats:
    """For each risk, the share of `others` below it. A tie counts half."""
    others = np.sort(others)
    return (np.searchsorted(others, risk, "left") + np.searchsorted(others, risk, "right")) / (
        2 * len(others)
    )
