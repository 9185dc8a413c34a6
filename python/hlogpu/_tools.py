"""The command-line tools of the wheel. Their code is in the extension."""

import functools
import os
import signal
import sys
from collections.abc import Callable

from . import _core


def _start(main: Callable[[list[bytes]], int]) -> int:
    # Python's own handling would wait for the tool to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return main([os.fsencode(argument) for argument in sys.argv])


opt = functools.partial(_start, _core.opt_main)
run = functools.partial(_start, _core.run_main)
lsp_server = functools.partial(_start, _core.lsp_server_main)
