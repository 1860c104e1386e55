"""Alembic runs this file. `migrate` has opened the transaction."""

from alembic import context

from dipserve_store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
