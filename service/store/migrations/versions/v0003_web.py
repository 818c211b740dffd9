"""Share links, sign-ins, and the files of forms that were refused."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("cookie_hash", sa.String(64), nullable=False),
        sa.Column("key_id", sa.String(12), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("cookie_hash", name="pk_sign_ins"),
        sa.ForeignKeyConstraint(["key_id"], ["api_keys.id"], name="fk_sign_ins_key_id", ondelete="CASCADE"),
    )
    op.create_table(
        "share_links",
        sa.Column("token", sa.String(64), nullable=False),
        sa.Column("job_id", sa.String(32), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("token", name="pk_share_links"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_share_links_job_id", ondelete="CASCADE"),
    )
    op.create_index("ix_share_links_job_id", "share_links", ["job_id"])
    op.create_table(
        "kept_files",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("owner", sa.Text),
        sa.Column("filename", sa.Text, nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_kept_files"),
    )
