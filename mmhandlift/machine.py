"""What this process may use of the machine."""

import math
import os
from contextlib import suppress
from pathlib import Path

# Where Linux's cgroups v2 and v1 keep a CPU quota and its period.
_QUOTA_FILES = (('cpu.max',), ('cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us'))


def usable_cores(cgroups: Path = Path('/sys/fs/cgroup')) -> int:
    """The cores that it may run on, or fewer if a container's CPU quota pays for fewer."""
    cores = os.process_cpu_count() or 1
    for names in _QUOTA_FILES:
        # With no quota the files are missing, or say 'max' or -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, ' '.join((cgroups / n).read_text() for n in names).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores
