"""Runs a command and writes its exit code, seconds and peak megabytes: python stopwatch.py FILE COMMAND...

A child's peak memory starts at its parent's, so the parent has to be a process as small as this one.
"""

import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
with open(sys.argv[1], "w") as file:  # noqa: PTH123 - pathlib would make this process larger
    print(os.waitstatus_to_exitcode(status), seconds, megabytes, file=file)
