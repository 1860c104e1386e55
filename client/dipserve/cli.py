"""The `dipserve` command. A command's module is imported only when that command is named."""

import importlib

import click

_COMMANDS = {
    "serve": ("service", "Run the API, the page and the workers."),
    "worker": ("service", "Run one worker."),
    "migrate": ("service", "Create or upgrade the database's tables."),
    "keys": ("service", "Create, list and revoke API keys."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"dipserve.commands.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dipserve")
def main() -> None:
    """Turns raw instrument measurements into images, with no training data."""
