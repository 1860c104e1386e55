"""Keys take turns, jobs account for what they store, and deleted ones are cleared bit by bit."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "owners",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("began_job", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_owners")),
    )
    op.execute("INSERT INTO owners SELECT DISTINCT owner, 0, false FROM jobs")
    op.add_column("uploads", sa.Column("staged_by", sa.Text()))
    op.add_column("jobs", sa.Column("deleted_at", sa.Double()))
    for name in ("turn", "promised_bytes", "stored_bytes"):
        op.add_column("jobs", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.execute(
        "UPDATE jobs SET stored_bytes = "
        "(SELECT coalesce(sum(length(data)), 0) FROM artifacts WHERE job_id = jobs.id) "
        "WHERE finished_at IS NOT NULL"
    )
    for condition, *columns in (
        ("parent_id IS NULL", "owner", "status", "niceness", "number"),
        ("parent_id IS NOT NULL", "parent_id", "status", "number"),
        ("promised_bytes > 0", "promised_bytes"),
        ("deleted_at IS NOT NULL", "deleted_at"),
    ):
        where = sa.text(condition)
        name = f"ix_jobs_{'_'.join(columns)}"
        op.create_index(name, "jobs", columns, sqlite_where=where, postgresql_where=where)
