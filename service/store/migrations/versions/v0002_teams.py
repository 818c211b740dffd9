"""API keys, owners and routing."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("owner", sa.Text))
    op.add_column("jobs", sa.Column("idempotency_hash", sa.String(64)))
    op.add_column("jobs", sa.Column("request_hash", sa.String(64)))
    op.add_column("jobs", sa.Column("device", sa.String(8), nullable=False, server_default="auto"))
    op.add_column("jobs", sa.Column("environment", sa.String(64)))
    op.add_column("jobs", sa.Column("queue", sa.String(16)))
    op.create_index("ix_jobs_owner_number", "jobs", ["owner", "number"])
    op.create_index("ix_jobs_owner_state", "jobs", ["owner", "state"])
    op.create_index("ix_jobs_finished_at", "jobs", ["finished_at"])
    op.create_index("ix_jobs_idempotency_hash", "jobs", ["idempotency_hash"], unique=True)
    op.create_table(
        "api_keys",
        sa.Column("id", sa.String(12), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id", name="pk_api_keys"),
        sa.UniqueConstraint("secret_hash", name="uq_api_keys_secret_hash"),
    )
    op.create_table(
        "submission_counts",
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("submissions", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("owner", name="pk_submission_counts"),
    )
