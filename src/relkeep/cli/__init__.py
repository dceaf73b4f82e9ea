"""The command line's entry point. Heavy imports wait until the arguments are parsed."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from relkeep.cli.parser import build_parser
from relkeep.errors import exit_on_error
from relkeep.utils.startup import configure_gc

SIGINT_EXIT_CODE = 130


def main(argv: list[str] | None = None) -> None:
    options = vars(build_parser().parse_args(argv))
    command_name = options.pop("command")
    logging.basicConfig(format="note: %(message)s")
    configure_gc()
    with _exit_on_sigint(), exit_on_error():
        try:
            from relkeep.cli.commands import COMMANDS

            COMMANDS[command_name](**options)
            sys.stdout.flush()
        except BrokenPipeError:  # as after `| head`; the flush at exit must not raise again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _exit_on_sigint() -> Iterator[None]:
    """Exit immediately: libraries may catch KeyboardInterrupt on import, and saves are atomic."""
    previous_handler = signal.signal(signal.SIGINT, lambda *_: os._exit(SIGINT_EXIT_CODE))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
