"""The schema. Every change here needs a migration. Times are `database.Now` seconds."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Table,
    Text,
    text,
)

Record = Row[*tuple[Any, ...]]

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

_Serial = BigInteger().with_variant(Integer, "sqlite")


def _job_id(**options: Any) -> Column[str]:
    return Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), **options)


def _index_where(condition: str, *columns: str, unique: bool = False) -> Index:
    where = text(condition)
    return Index(None, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("admin", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

uploads = Table(
    "uploads",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("sha256", Text, nullable=False, index=True),
    Column("size", BigInteger, nullable=False),
    Column("arrays", JSON, nullable=False),
    # It came with a job, and goes with the last job that names it.
    Column("attached", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    # Set while the file is on its way in or out: no caller sees it, and a crash leaks nothing.
    Column("purge_at", Double),
    # The process that brought the file in, so that its death is known to have abandoned it.
    Column("staged_by", Text),
    Index(None, "owner", "number"),
    _index_where("purge_at IS NOT NULL", "purge_at"),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("owner", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("task", JSON, nullable=False),
    # By field: the file's name and hash, and the array in it.
    Column("inputs", JSON, nullable=False),
    # Minus the priority, so that one ascending index gives the order of the queue.
    Column("niceness", BigInteger, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("idempotency_key", Text),
    Column("request_digest", Text),
    # A series is a row with `item_count`, which no worker claims, and one child for each item.
    Column("item_count", Integer),
    Column("parent_id", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("item", Integer),
    Column("step", BigInteger, nullable=False, default=0),
    Column("total", BigInteger, nullable=False),
    Column("eta_seconds", Double),
    Column("misfit", Double),
    Column("misfit_target", Double),
    Column("finish_requested", Boolean, nullable=False, default=False),
    Column("attempt", Integer, nullable=False, default=0),
    # Attempts lost since the checkpoint last moved on.
    Column("strikes", Integer, nullable=False, default=0),
    Column("checkpoint_step", BigInteger, nullable=False, default=0),
    Column("worker_id", Text),
    # Kept from the first attempt, since a resumed run is bit for bit the same only at that count.
    Column("threads", Integer),
    Column("lease_expires_at", Double),
    Column("error", Text),
    Column("report", JSON(none_as_null=True)),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    # From then on no caller sees the job or its items, and `clearing` removes their rows.
    Column("deleted_at", Double),
    # When a series last had an item claimed, on the count of `owners.turn`.
    Column("turn", BigInteger, nullable=False, server_default="0"),
    # What a job or a whole series has yet to store, and what an ended job or item did store.
    Column("promised_bytes", BigInteger, nullable=False, server_default="0"),
    Column("stored_bytes", BigInteger, nullable=False, server_default="0"),
    _index_where("item_count IS NULL", "status", "niceness", "number"),
    _index_where("parent_id IS NULL", "status", "number"),
    _index_where("parent_id IS NULL", "owner", "number"),
    _index_where("parent_id IS NULL", "owner", "status", "number"),
    _index_where("parent_id IS NULL", "owner", "status", "niceness", "number"),
    _index_where("parent_id IS NOT NULL", "parent_id", "number"),
    _index_where("parent_id IS NOT NULL", "parent_id", "status", "number"),
    _index_where("promised_bytes > 0", "promised_bytes"),
    _index_where("deleted_at IS NOT NULL", "deleted_at"),
    _index_where("idempotency_key IS NOT NULL", "owner", "idempotency_key", unique=True),
    sqlite_autoincrement=True,
)

owners = Table(
    "owners",
    metadata,
    Column("name", Text, primary_key=True),
    # The number of its last claim, counted over all owners.
    Column("turn", BigInteger, nullable=False),
    # That claim began a job, rather than going on with a series.
    Column("began_job", Boolean, nullable=False),
)

job_labels = Table(
    "job_labels",
    metadata,
    # Of `name=value`, which may be too long for an index.
    Column("digest", Text, primary_key=True),
    Column(
        "job_number",
        BigInteger,
        ForeignKey("jobs.number", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
    # A copy of the job's, so that a filter on both is one walk along an index.
    Column("status", Text, nullable=False, default="queued"),
    Index(None, "digest", "status", "job_number"),
)

job_uploads = Table(
    "job_uploads",
    metadata,
    _job_id(primary_key=True),
    Column(
        "upload_id",
        Text,
        ForeignKey("uploads.id", ondelete="CASCADE"),
        primary_key=True,
        index=True,
    ),
)

events = Table(
    "events",
    metadata,
    Column("number", _Serial, primary_key=True),
    _job_id(nullable=False),
    Column("kind", Text, nullable=False),
    Column("step", BigInteger, nullable=False),
    Column("data", JSON, nullable=False),
    Index(None, "job_id", "number"),
    sqlite_autoincrement=True,
)

artifacts = Table(
    "artifacts",
    metadata,
    _job_id(primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("step", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    # The same for all containers on one machine.
    Column("machine", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("device", Text, nullable=False),
    Column("memory_bytes", BigInteger, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("alive_until", Double, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("name", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", Double, nullable=False),
)
