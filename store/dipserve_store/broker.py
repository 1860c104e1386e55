"""Celery wakes idle workers. Its messages carry no state, so losing or doubling one is harmless."""

from typing import Any

from celery import Celery

from .settings import Settings

QUEUE = "dipserve"
WAKE = "dipserve.wake"


def celery_app(settings: Settings, **transport_options: Any) -> Celery:
    app = Celery("dipserve", set_as_current=False)
    app.conf.update(
        # These two, unlike broker_url, are not overridden by another project's CELERY_BROKER_URL.
        broker_read_url=settings.broker_url,
        broker_write_url=settings.broker_url,
        broker_transport_options=transport_options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        task_default_queue=QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
    )
    if settings.broker_url is None:
        app.conf.update(
            broker_read_url="embedded",
            broker_write_url="embedded",
            broker_transport="dipserve_store.embedded_broker:Transport",
            broker_transport_options={"path": str(settings.data_path("broker.db"))},
        )
    return app


class Publisher:
    """Fails within about a second when the broker is down or frozen. For one thread."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings, max_retries=0, socket_timeout=1, socket_connect_timeout=1)
        self._connection = self._app.connection_for_write()

    def top_up(self, wanted: int) -> None:
        """Leaves at least `wanted` messages waiting. With 0, only checks that it answers."""
        try:
            channel = self._connection.default_channel
            declared = channel.queue_declare(QUEUE, durable=True, auto_delete=False)
            for _ in range(wanted - declared.message_count):
                self._app.send_task(WAKE, connection=self._connection, ignore_result=True)
        except Exception:
            broken, self._connection = self._connection, self._app.connection_for_write()
            broken.collect()
            raise
