"""The repair loop: trace, propose, verify, report."""

from worker.engine.workshop import Workshop

__all__ = ["Workshop"]
