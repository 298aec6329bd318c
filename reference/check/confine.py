"""Has the system refuse the engine's run any write outside its own directory.

`files` redirects what Python writes. This stops what gets past it: C libraries, and the programs that they start.
"""

from __future__ import annotations

import ctypes
import json
import os
import struct
import sys

# Landlock, in Linux since 5.13: its system calls, and the rights to change files, by the version that added them.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_RIGHTS = {1: 0b1_1111_1111_0010, 2: 1 << 13, 3: 1 << 14}  # write, remove and make; move; truncate
_NO_NEW_PRIVILEGES = 38


def confine(directory: str) -> bool:
    """Whether the system can do it. It holds for this thread, and for the threads and processes that it starts."""
    system, writable = ctypes.CDLL(None), [directory, "/dev"]
    if sys.platform == "darwin":
        places = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in writable)
        profile = f"(version 1) (allow default) (deny file-write*) (allow file-write* {places})"
        return system.sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(ctypes.c_char_p())) == 0

    def call(*args: int | bytes | None) -> int:
        return system.syscall(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))

    version = call(_CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    if version < 2:  # the first cannot allow a move between two directories
        return False
    rights = sum(bits for since, bits in _RIGHTS.items() if since <= version)
    rules = call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    for path in writable:
        place = os.open(path, os.O_RDONLY)
        call(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    system.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    confined = call(_RESTRICT_SELF, rules, 0) == 0
    os.close(rules)
    return confined
