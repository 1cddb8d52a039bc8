"""The command line. Commands import their work when called, so that --help answers at once."""

import atexit
import gc
import sys
from io import TextIOWrapper

import typer

from simstudy.cli import analyze, catalogue, check, init, plan, replay, report, run, sample
from simstudy.cli.common import note
from simstudy.support.errors import InputError, RunError
from simstudy.support.interrupts import interruptible
from simstudy.support.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run.run, report.report, plan.plan, check.check, analyze.analyze):
    app.command()(command)
for helper in (sample.sample, replay.replay, init.init):
    app.command()(helper)
app.command("list")(catalogue.catalogue)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"simstudy {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Simulation and power studies of conditional-independence tests."""


def main() -> None:
    # Imports and the compiler make many objects and little garbage, so look for it less often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # a Windows pipe has no "≤"
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interruptible():
            app(prog_name="simstudy")
    except KeyboardInterrupt:
        sys.exit(130)
    except (InputError, RunError) as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
