"""Prometheus metrics, read from the database at each scrape."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from dipserve_store import jobs, tallies, workers
from dipserve_store.status import ENDED

from .service import Service


class StoreMetrics:
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        with self._service.database.read() as tx:
            queued, running = jobs.count_claimable(tx), len(jobs.running(tx))
            alive, totals = len(workers.alive(tx)), tallies.read(tx)
            room = max(self._service.room(tx), 0)
        yield GaugeMetricFamily("dipserve_queue_depth", "Jobs and series items waiting.", queued)
        yield GaugeMetricFamily("dipserve_running_jobs", "Jobs and series items running.", running)
        yield GaugeMetricFamily("dipserve_live_workers", "Workers that report alive.", alive)
        yield GaugeMetricFamily("dipserve_room_bytes", "Storage left for new jobs.", room)
        ended = CounterMetricFamily("dipserve_jobs_ended", "Jobs ended.", labels=["status"])
        for status in ENDED:
            ended.add_metric([status], totals["ended", status])
        yield ended
        yield CounterMetricFamily(
            "dipserve_attempts_lost",
            "Attempts whose worker died, hung or met a device error.",
            totals["attempts", "lost"],
        )
        for name, meaning in (("wait", "submission to start"), ("duration", "start to end")):
            counts = accumulate(totals[name, str(edge)] for edge in tallies.BUCKET_SECONDS)
            edges = map(floatToGoString, tallies.BUCKET_SECONDS)
            yield HistogramMetricFamily(
                f"dipserve_job_{name}_seconds",
                f"From {meaning}, of ended jobs.",
                buckets=list(zip(edges, counts, strict=True)),
                sum_value=totals[name, "sum"],
            )
