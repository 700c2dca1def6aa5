"""The process's limit on open files, of which each connection takes one."""

import sys
from contextlib import suppress

# macOS may refuse more than 10,240, whatever it gives as the hard limit.
_WANTED = (65_536, 10_240)


def raise_open_file_limit() -> None:
    """Most systems start a process at 1,024 or fewer, and let it ask for far more."""
    if sys.platform != "win32":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        for wanted in _WANTED:
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            if allowed > open_file_limit():
                with suppress(ValueError, OSError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def open_file_limit() -> int:
    if sys.platform != "win32":
        import resource

        if (soft := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            return soft
    return sys.maxsize
