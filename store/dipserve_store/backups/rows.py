"""Copies rows between two databases that have the same version of the schema, whichever it is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from alembic.migration import MigrationContext
from sqlalchemy import JSON, ColumnElement, Connection, MetaData, Table, insert, select

from ..tables import Record

Tables = Mapping[str, Table]

_ROWS_AT_ONCE = 500


def revision_of(tx: Connection) -> str | None:
    return MigrationContext.configure(tx).get_current_revision()


def allow_pauses(tx: Connection) -> None:
    """PostgreSQL is told to end a transaction that idles for a lease, as a frozen worker's does."""
    if tx.dialect.name == "postgresql":
        tx.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")


def reflect(tx: Connection, only: Sequence[str] | None = None) -> dict[str, Table]:
    """Each table after those that it refers to."""
    metadata = MetaData()
    metadata.reflect(tx, only=only)
    for table in metadata.sorted_tables:
        for column in table.columns:
            if isinstance(column.type, JSON):
                column.type = JSON(none_as_null=True)
    return {each.name: each for each in metadata.sorted_tables if each.name != "alembic_version"}


def put(tx: Connection, table: Table, rows: Sequence[Record]) -> None:
    if rows:
        tx.execute(insert(table), [row._asdict() for row in rows])


def copy(
    source: Connection, table: Table, target: Connection, twin: Table, *which: ColumnElement[bool]
) -> None:
    """In the order of their keys, so that a series comes before its items."""
    at_once = 2 if table.name == "artifacts" else _ROWS_AT_ONCE
    query = select(table).where(*which).order_by(*table.primary_key)
    for rows in source.execute(query.execution_options(yield_per=at_once)).partitions():
        put(target, twin, rows)


def batches(values: Sequence[Any], size: int = _ROWS_AT_ONCE) -> Iterator[Sequence[Any]]:
    return (values[start : start + size] for start in range(0, len(values), size))
