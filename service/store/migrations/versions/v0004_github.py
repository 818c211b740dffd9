"""The GitHub App's pull requests and issues, with their deliveries, runs and entries."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "github_threads",
        sa.Column("key", sa.String(48), nullable=False),
        sa.Column("installation_id", sa.BigInteger, nullable=False),
        sa.Column("repository_id", sa.BigInteger, nullable=False),
        sa.Column("repository", sa.Text, nullable=False),
        sa.Column("is_private", sa.Boolean, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("heard_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("heard_on", sa.Text, nullable=False),
        sa.Column("comment_id", sa.BigInteger),
        sa.Column("review_id", sa.BigInteger),
        sa.Column("due_at", sa.DateTime(timezone=True)),
        sa.Column("paused_until", sa.DateTime(timezone=True)),
        sa.Column("holder", sa.String(32)),
        sa.Column("held_until", sa.DateTime(timezone=True)),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_github_threads"),
    )
    op.create_table(
        "github_deliveries",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.String(128), nullable=False),
        sa.Column("thread_key", sa.String(48), nullable=False),
        sa.Column("event_json", sa.Text, nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_done", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("number", name="pk_github_deliveries"),
        sa.UniqueConstraint("id", name="uq_github_deliveries_id"),
        sa.ForeignKeyConstraint(
            ["thread_key"], ["github_threads.key"], name="fk_github_deliveries_thread_key", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "github_runs",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("thread_key", sa.String(48), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("head_sha", sa.String(64), nullable=False),
        sa.Column("migrates", sa.Text),
        sa.Column("may_run", sa.Boolean, nullable=False),
        sa.Column("is_asked_for", sa.Boolean, nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("check_run_id", sa.BigInteger),
        sa.Column("progress", sa.Text),
        sa.Column("gaps", sa.Text),
        sa.Column("stop_reason", sa.Text),
        sa.Column("offered_job_id", sa.String(32)),
        sa.Column("commit_sha", sa.String(64)),
        sa.PrimaryKeyConstraint("id", name="pk_github_runs"),
        sa.ForeignKeyConstraint(
            ["thread_key"], ["github_threads.key"], name="fk_github_runs_thread_key", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "github_entries",
        sa.Column("run_id", sa.String(32), nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("job_id", sa.String(32)),
        sa.Column("refusal", sa.Text),
        sa.Column("link", sa.Text),
        sa.Column("is_awaited", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "position", name="pk_github_entries"),
        sa.ForeignKeyConstraint(["run_id"], ["github_runs.id"], name="fk_github_entries_run_id", ondelete="CASCADE"),
    )
    for table, column in (
        ("github_threads", "installation_id"),
        ("github_threads", "due_at"),
        ("github_threads", "held_until"),
        ("github_deliveries", "thread_key"),
        ("github_runs", "thread_key"),
        ("github_entries", "is_awaited"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])
