import pytest

from tests.worker import faults


@pytest.mark.parametrize("fault", faults.FAULTS, ids=lambda fault: fault.__name__)
def test_no_post_is_lost(rig, fault):
    fault(rig)
    outcome = rig.compare()
    assert outcome.records > 0
    assert outcome.lost == 0
    assert not outcome.violations
    assert fault.duplicates or outcome.duplicated == 0


def test_posts_are_lost_if_the_ack_is_moved_before_the_send(rig):
    faults.output_refused(rig, faulty="ack_before_send")
    assert rig.compare().lost > 0
