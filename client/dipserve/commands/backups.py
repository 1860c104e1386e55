"""Backing a service up, and restoring it. Each imports what it needs, to keep --help quick."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from .service import data_dir_option, read_settings

if TYPE_CHECKING:
    from dipserve_store.backups.manifest import Manifest


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@data_dir_option
def backup(folder: Path, data_dir: Path | None) -> None:
    """Copy the jobs, results, keys and uploads into FOLDER, which is new or empty, and verify them.

    The service may be running.
    """
    from dipserve_store.backups.saving import back_up

    with read_settings(data_dir) as settings:
        _tell("Backed up", back_up(settings, folder), f"to {folder}")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Only verify the backup.")
@data_dir_option
def restore(folder: Path, check: bool, data_dir: Path | None) -> None:
    """Verify the backup in FOLDER, and put it into an empty data folder or database."""
    from dipserve_store.backups import manifest, restoring

    with read_settings(data_dir) as settings:
        if check:
            _tell("Verified", manifest.verify(folder), f"in {folder}")
        else:
            place = "the database" if settings.database_url else settings.data_dir.resolve()
            _tell("Restored", restoring.restore(settings, folder), f"to {place}")


def _tell(verb: str, done: "Manifest", where: str) -> None:
    counts = f"{done.jobs:,} jobs, {done.uploads:,} uploads and {done.keys:,} keys"
    click.echo(f"{verb} {counts} {where}.")
    if done.missing_files:
        raise click.ClickException(
            "The files with these hashes were lost or damaged, so the backup lacks them: "
            f"{', '.join(done.missing_files)}. Check DIPSERVE_UPLOADS_URL, or delete those uploads."
        )
