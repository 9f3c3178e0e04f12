"""Alembic revisions of the database, applied on opening."""
