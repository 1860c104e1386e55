"""The `dipserve` command. A command's module is imported only when that command is named."""

import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from . import __version__
from .commands.options import printable
from .errors import DipserveError
from .installation import ONLY_CLIENT, is_whole

INTERRUPTED = 130

_COMMANDS = {
    "demo": ("demonstration", "See the whole service at work on one picture."),
    "inspect": ("local", "List the arrays in a file."),
    "simulate": ("simulation", "Write simulated measurements and a task."),
    "run": ("local", "Reconstruct a task here, with no service."),
    "submit": ("remote", "Send a task to a service."),
    "jobs": ("remote", "List your jobs."),
    "status": ("remote", "Show a job."),
    "download": ("remote", "Save a job's result."),
    "finish": ("remote", "Stop a job, and keep its estimate so far."),
    "cancel": ("remote", "Stop a job, with no result."),
    "delete": ("remote", "Remove a job."),
    "uploads": ("uploading", "List your uploads, and clear the unused ones."),
    "watch": ("watching", "Make a job of each new file in a folder."),
    "serve": ("service", "Run the API, the page and the workers."),
    "worker": ("service", "Run one worker."),
    "migrate": ("service", "Create or upgrade the database's tables."),
    "keys": ("service", "Create, list and revoke API keys."),
    "backup": ("backups", "Copy all that a service stores, while it runs."),
    "restore": ("backups", "Fill an empty service from a backup."),
}
_WHOLE_ONLY = ("demo", "simulate", "run", "serve", "worker", "migrate", "keys", "backup", "restore")


class _Commands(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        if args is None and os.name == "nt":
            # Its shells expand nothing. click would, and so make file names of `--pattern *.mat`.
            args = [os.path.expanduser(each) for each in sys.argv[1:]]  # noqa: PTH111
        return super().main(args, *rest, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if name not in _WHOLE_ONLY or is_whole()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name not in self.list_commands(ctx):
            raise click.ClickException(f"`dipserve {cmd_name}` is not installed. {ONLY_CLIENT}")
        module = importlib.import_module(f"dipserve.commands.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise  # click has its own way with these.
        except (DipserveError, OSError, MemoryError) as error:
            click.echo(f"Error: {printable(error) or 'out of memory.'}", err=True)
            ctx.exit(getattr(error, "exit_code", 1))
        except Exception as error:
            runs_the_service = _COMMANDS[ctx.invoked_subcommand or "serve"][0] == "service"
            if runs_the_service or os.environ.get("DIPSERVE_DEBUG"):
                raise
            message = f"{type(error).__name__}: {printable(error)}\nDIPSERVE_DEBUG=1 shows where."
            raise click.ClickException(message) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _COMMANDS[name][1]) for name in self.list_commands(ctx)])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dipserve")
def main() -> None:
    """Turns raw instrument measurements into images, with no training data."""
