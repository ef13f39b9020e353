"""The console script. It tunes the process and handles signals, which a library call must not do."""

from __future__ import annotations

import atexit
import gc
import inspect
import io
import os
import signal
import socket
import sys
import threading
import time
from typing import NoReturn

from modelgate.cli.group import main
from modelgate.cli.output import BROKEN_PIPE, BUG, INTERRUPTED, SIGNALLED

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# How long a stopped run may take to unwind by itself.
_GRACE_SECONDS = 0.5
_leaving = threading.Lock()
_received: list[int] = []


def run() -> NoReturn:
    code = BUG
    try:
        _prepare()
        # On Windows, click would expand even a quoted pattern, and an option's files would join the data.
        main(prog_name="modelgate", windows_expand_args=False)
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else BUG
    finally:
        _leave(code)


def _prepare() -> None:
    _stop_on_signals()
    # Imports make many objects and no garbage, so collecting less often saves 5% of a short run.
    gc.set_threshold(500_000)
    # NumPy would start a busy-waiting thread for each core, which no metric uses. This saves 20%.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars' allocator would hold on to the reader's freed buffers, which adds 8% to the peak memory.
    arenas = max((os.cpu_count() or 1) // 4, 1)
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"dirty_decay_ms:200,muzzy_decay_ms:0,narenas:{arenas}")
    sys.meta_path.insert(0, _HidePandasFromPandera())
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _leave(code: int) -> NoReturn:
    """Run the exit hooks, which delete temporary files, and skip the interpreter's slow teardown."""
    _leaving.acquire()
    try:
        # Python has no public way to run the hooks while the main thread is stuck in a native call.
        atexit._run_exitfuncs()
        if _received:
            os.write(2, f"\nmodelgate: stopped by {signal.Signals(_received[0]).name}\n".encode())
        else:
            sys.stdout.flush()
            sys.stderr.flush()
    except OSError:
        code = code or BROKEN_PIPE
    finally:
        os._exit(SIGNALLED + _received[0] if _received else code)


def _stop_on_signals() -> None:
    """Python runs a signal's handler only between native calls, so a thread ends a run that is inside one."""

    def unwind(number: int, _frame: object) -> None:
        if not _leaving.locked():
            _received.append(number)
            raise KeyboardInterrupt

    def watch() -> None:
        with reader, writer:
            while (number := reader.recv(1)[0]) not in _STOP_SIGNALS:
                pass
            _received.append(number)
            time.sleep(_GRACE_SECONDS)
            _leave(INTERRUPTED)

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    for number in _STOP_SIGNALS:
        # nohup ignores SIGHUP on purpose.
        if number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, unwind)
    threading.Thread(target=watch, daemon=True).start()


class _HidePandasFromPandera:
    """pandera imports pandas and hypothesis if it finds them, which doubles the start-up for nothing."""

    def find_spec(self, name: str, *_: object) -> None:
        if name not in ("pandas", "hypothesis"):
            return
        # The importer is the nearest caller outside the import system.
        frame = inspect.currentframe()
        while frame and (frame.f_globals is globals() or "importlib" in frame.f_code.co_filename):
            frame = frame.f_back
        importer = frame.f_globals.get("__name__", "") if frame else ""
        if importer.partition(".")[0] == "pandera" and "pyspark" not in sys.modules:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
