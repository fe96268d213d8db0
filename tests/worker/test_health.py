from stream.health import SILENT_SECONDS, Health


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_liveness_fails_without_progress_and_comes_back_with_it():
    clock = Clock()
    health = Health(60, clock)
    clock.now = 60
    assert health.why_not_live() is None
    clock.now = 61
    assert "61 s" in health.why_not_live()
    health.progressed()
    assert health.why_not_live() is None


def test_readiness_needs_the_group_and_a_recent_answer():
    clock = Clock()
    health = Health(60, clock)
    assert health.why_not_ready()
    health.reached_kafka()
    assert health.why_not_ready() is None
    clock.now = SILENT_SECONDS + 1
    assert health.why_not_ready()
    assert health.why_not_live() is None
