"""Exit codes that are not a verdict's."""

import signal

BAD_USAGE = 2
INVALID_DATA = 3
BUG = 70
# As a shell reports a process that a signal ended: 128 and the signal's number.
SIGNALLED = 128
INTERRUPTED = SIGNALLED + signal.SIGINT
BROKEN_PIPE = 141
