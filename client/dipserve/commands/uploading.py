"""The command that shows what uses each upload."""

import click

from ..client import Client
from ..errors import ServiceError
from . import options
from .remote import with_client


@click.command()
@click.option("--unused", is_flag=True, help="Only those that no job names.")
@click.option("--delete", is_flag=True, help="With --unused: remove them.")
@options.as_json
@with_client
def uploads(client: Client, unused: bool, delete: bool, as_json: bool) -> None:
    """List your uploads, newest first, with the jobs that name each."""
    if delete and not unused:
        raise click.UsageError("--delete removes only unused uploads, so it needs --unused.")
    found = list(client._pages("/v1/uploads", {"unused": True} if unused else {}))
    if delete:
        found = [upload for upload in found if _removed(client, upload["id"])]
    if as_json:
        options.print_json(found)
        return
    rows = [[each["id"], f"{each['size']:,}", each["job_count"], each["name"]] for each in found]
    options.print_table([["ID", "BYTES", "JOBS", "NAME"], *rows])
    if delete:
        click.echo(f"Deleted {len(found):,} uploads.")


def _removed(client: Client, upload_id: str) -> bool:
    try:
        client._connection.json("DELETE", f"/v1/uploads/{upload_id}")
    except ServiceError as error:
        if error.status not in (404, 409):
            raise
        return error.status == 404  # With 409, a job has come to use it.
    return True
