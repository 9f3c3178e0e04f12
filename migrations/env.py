"""Runs the revisions inside the transaction that `qnm_hw.store.database` has opened."""

from alembic import context

from qnm_hw.store.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
