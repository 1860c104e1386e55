"""Brings a database of any earlier version up to this one."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from ..database import Database, take_turn
from ..errors import StoreError


def configure(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """All or nothing, and safe for many processes to call at once."""
    database.allow_shrinking()
    database.shed(upgrade)  # An earlier version may have filled the disk.
    database.reserve_journal()


def upgrade(tx: Connection, revision: str = "head") -> None:
    take_turn(tx, "migrate")
    try:
        command.upgrade(configure(tx), revision)
    except CommandError as error:
        raise StoreError(f"The database is from a newer dipserve. {error}") from None
