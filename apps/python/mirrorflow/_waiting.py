"""Runs the engine on a thread of its own, so that the caller hears Ctrl-C whatever the engine is doing."""

from __future__ import annotations

import atexit
import contextvars
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._load import engine

if TYPE_CHECKING:
    from ._engine import Channel, Outcome

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.3

_running: set[_Run] = set()


class _Run(threading.Thread):
    def __init__(self, work: Callable[[Channel], Outcome], calls_python: bool) -> None:
        super().__init__(name="mirrorflow", daemon=True)
        self.channel = engine.Channel()
        self.calls_python = calls_python
        self.ended = threading.Event()
        self.result: list[Outcome | BaseException] = []
        # Users' functions keep the caller's settings, such as numpy.errstate.
        self._settings = contextvars.copy_context()
        self._work = work

    def run(self) -> None:
        _running.add(self)
        try:
            self.result.append(self._settings.run(self._work, self.channel))
        except BaseException as error:
            self.result.append(error)
        finally:
            self.ended.set()
            _running.discard(self)


@atexit.register
def _leave_runs() -> None:
    """The interpreter must not end under a run that may yet call it."""
    for run in list(_running):
        run.channel.stop()
        if run.is_alive() and (run.calls_python or not run.channel.close()):
            run.ended.wait()


def wait_for(
    work: Callable[[Channel], Outcome], hear: Callable[[bool, str], None], calls_python: bool
) -> Outcome:
    """`hear` gets the run's notes and progress. After an interrupt, the run ends at its next check."""
    run = _Run(work, calls_python)
    try:
        run.start()
        ended = False
        while not ended:
            ended = run.ended.wait(_POLL_SECONDS)
            for is_note, text in run.channel.take_messages():
                hear(is_note, text)
    except BaseException:
        run.channel.stop()
        run.ended.wait(_GRACE_SECONDS)
        raise
    if isinstance(run.result[0], BaseException):
        raise run.result[0]
    return run.result[0]
