"""The commands live and view."""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import _core
from ._arguments import File
from ._errors import InputError
from ._jobs import JobResult, Progress
from ._options import option_help, option_texts


def live(
    address: str,
    *,
    output: File = "harker-out",
    on_series: Callable[[JobResult], object] | None = None,
    progress: Progress | None = None,
    **options: object,
) -> list[Path]:
    """Processes each series of a detector's stream as it is collected.

    It returns the folders of the series that have a report, after `series` of them. Without that
    option it runs until a listener raises, or Ctrl-C. A series that gives no result has a report
    whose status is "failed". One that gets no report is a RuntimeWarning: live.log has the cause.

    Args:
        address: such as "tcp://relay:31001". A second PULL client takes frames away from the
            beamline's file writer.
        output: the folder in which each series gets its own.
        on_series: called with each series' result. The next series is saved meanwhile.
        progress: as for `process`.
        options: those of the command, as for `process`.

    Raises:
        InputError: for a bad option, file or address.

    Options:
    """
    folders: list[Path] = []

    def take(folder: File, report: str, summary: str) -> None:
        folders.append(Path(folder).absolute())
        if on_series:
            on_series(JobResult(folder=folders[-1], report=json.loads(report), summary=summary))

    texts = option_texts("live", options)
    if unfinished := _core.run_stream(address, Path(output), texts, progress, take):
        message = f"{unfinished} series could not be processed: see {Path(output) / 'live.log'}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return folders


@contextmanager
def view(folder: File, *, port: int = 0, host: str = "127.0.0.1") -> Iterator[str]:
    """Serves the page of a folder of results within a `with` block, and gives its URL.

    Args:
        folder: that of a job, or one that holds such folders.
        port: by default any that is free.
        host: the address to serve on. The page has no password.
    """
    if not 0 <= port <= 65535:
        raise InputError(f"port must be from 0 to 65535, not {port}")
    server = _core.ViewServer(Path(folder), host, port)
    try:
        yield server.url()
    finally:
        del server


if live.__doc__:
    live.__doc__ = live.__doc__.rstrip() + "\n" + option_help("live")
