"""Run a job in the sandbox's runner.

When the runner dies or overruns, the job goes on in another from its last finished step, with
the test that was under way marked as failed.
"""

import signal
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from simstudy.core.adapters import describe
from simstudy.engine.jobs import DRAWING, WHOLE_BATCH, Step, run_steps
from simstudy.engine.tasks import Order
from simstudy.support.errors import RunError
from simstudy.support.processes import cause_of_death
from simstudy.usercode.reads import recorder_of
from simstudy.usercode.runner import IDLE, TIMED_OUT, Marker, Place, Runner


def steps_of(runner: Runner, timeout: float | None, order: Order) -> list[Step]:
    steps: list[Step] = []
    deaths: dict[Place, str] = {}
    killed: set[Place] = set()
    from_outside = {cause_of_death(-number) for number in (signal.SIGKILL, signal.SIGTERM)}
    while cause := runner.attempt(partial(_run, order, deaths, len(steps)), timeout, steps):
        place = runner.marker.place
        if cause in from_outside and place not in killed:
            killed.add(place)  # the test is to blame only if that happens again
        elif place == IDLE or place in deaths:
            raise RunError(f"A worker could not run the study: {cause}.")
        else:
            deaths[place] = cause
    late = {place[0] for place, cause in deaths.items() if cause.startswith(TIMED_OUT)}
    for step in steps:
        step.effort.cut_at = timeout if late & {step.position, DRAWING} else None
    return steps


def _run(order: Order, deaths: dict[Place, str], skip: int, marker: Marker) -> Iterator[Step]:
    recorder = recorder_of("this runner's")
    with ExitStack() as stack:
        try:
            job = stack.enter_context(order.opened(recorder))
        except Exception as error:
            raise RunError(
                f"A worker could not load the study's code: {describe(error)}. "
                "Install the same packages on the workers as here."
            ) from None
        yield from run_steps(job, recorder, partial(_watch, marker, deaths), skip)


def _watch(
    marker: Marker, deaths: dict[Place, str], position: int, replicate: int, output: int
) -> str | None:
    one_draw_or_test = position == DRAWING or output != WHOLE_BATCH
    marker.set((position, replicate, output), timed=one_draw_or_test)
    return deaths.get((position, replicate, output))
