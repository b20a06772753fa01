"""Turns this process into one of the programs in a chdb wheel.

The wheel's library is a CPython extension, so only Python can load it.

Usage: host.py FOLDER server|client|local [ClickHouse's own arguments]
"""

import ctypes
import glob
import os
import signal
import sys
import threading


def call_main(folder: str, program: str, arguments: list[str]) -> int:
    os.environ["CLICKHOUSE_WATCHDOG_ENABLE"] = "0"
    (library,) = glob.glob(os.path.join(glob.escape(folder), "chdb", "_chdb*.so"))
    loaded = ctypes.CDLL(library)
    main = loaded[f"_Z25mainEntryClickHouse{program.title()}iPPc"]
    if program == "client":  # this build has the handler that cancels a query, but does not install it
        ctypes.CDLL(None).signal(signal.SIGINT, loaded["_ZN2DB22interruptSignalHandlerEi"])
    words = [os.fsencode(word) for word in [f"clickhouse-{program}", *arguments]]
    return main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words))


def end_with_terminal() -> None:
    """A server takes a hang-up for a request to reopen its logs, and would outlive us."""
    try:
        while os.read(0, 1):
            pass
    finally:
        os._exit(0)


def run_local(folder: str, arguments: list[str]) -> int:
    """These builds export no main, and take the other arguments from ./config.xml."""
    sys.path.insert(0, os.path.join(folder, "chdb"))  # the package around it needs pandas
    sys.setdlopenflags(sys.getdlopenflags() | os.RTLD_DEEPBIND)
    import _chdb

    named = dict(word.split("=", 1) for word in arguments if "=" in word)
    result = _chdb.query(named["--query"], "TSVRaw", path=named["--path"])
    sys.stdout.buffer.write(result.bytes())
    sys.stdout.flush()
    return 0


if __name__ == "__main__":
    folder, program, *arguments = sys.argv[1:]
    if program == "server":
        threading.Thread(target=end_with_terminal, daemon=True).start()
    os._exit(run_local(folder, arguments) if program == "local" else call_main(folder, program, arguments))
