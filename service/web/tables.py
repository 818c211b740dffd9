"""What the pages keep. It is in the database, so that any process of the service can answer any request."""

from __future__ import annotations

from datetime import datetime

from sqlalchemy import ForeignKey, String
from sqlalchemy.orm import Mapped, mapped_column

from service.store.tables import Base


class SignInRow(Base):
    __tablename__ = "sign_ins"

    cookie_hash: Mapped[str] = mapped_column(String(64), primary_key=True)
    key_id: Mapped[str] = mapped_column(ForeignKey("api_keys.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class ShareRow(Base):
    __tablename__ = "share_links"

    # Not hashed: the owner can copy the link again, and whoever reads this table can read the job too.
    token: Mapped[str] = mapped_column(String(64), primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    expires_at: Mapped[datetime]


class KeptFileRow(Base):
    """A file from a form that was refused. Its content is a blob."""

    __tablename__ = "kept_files"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    owner: Mapped[str | None]
    filename: Mapped[str]
    expires_at: Mapped[datetime]
