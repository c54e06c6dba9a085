"""Alembic runs this file, inside the transaction that Database has begun."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="tenon_version")
context.run_migrations()
