"""Keeps a worker taking jobs after Redis was down at the end of one."""

from __future__ import annotations

from kombu.transport import redis, virtual


class _FreeingQoS(redis.QoS):
    """Kombu frees a slot only once Redis has the acknowledgement, and a full worker never polls or reconnects."""

    def ack(self, delivery_tag: str) -> None:
        try:
            super().ack(delivery_tag)
        except Exception:
            virtual.QoS.ack(self, delivery_tag)  # the message may come again, but only a queued job can be claimed
            raise


def free_slots_without_the_broker() -> None:
    """Set on the channel, not through a transport's name, so that TLS and Sentinel URLs keep their meaning."""
    redis.Channel.QoS = _FreeingQoS
