"""How many cores this process can keep busy."""

import os
from contextlib import suppress
from pathlib import Path

# Control groups, version 2 and then 1. Each gives the time allowed, and then the period.
_QUOTAS = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def usable_cores(groups: Path = Path("/sys/fs/cgroup")) -> int:
    """A container sees all of its host's cores, but is stopped whenever it uses more than its quota."""
    cores = os.process_cpu_count() or 1
    for names in _QUOTAS:
        # With no quota the time is `max`, or -1.
        with suppress(OSError, ValueError):
            allowed, period = (int(word) for name in names for word in (groups / name).read_text().split())
            if allowed > 0:
                return max(1, min(cores, allowed // period))
    return cores
