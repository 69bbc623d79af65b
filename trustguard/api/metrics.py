"""What Prometheus is told. No label holds a caller's text, so the number of series is fixed."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from trustguard.services.scoring.serving import Reply

_SECONDS = (0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._requests = Counter("trustguard_requests", "Requests.", ["route", "status"], registry=registry)
        self._seconds = Histogram(
            "trustguard_request_seconds", "Time to answer.", ["route"], registry=registry, buckets=_SECONDS
        )
        self._scored = Counter(
            "trustguard_transactions", "Scored, without retries.", ["action"], registry=registry
        )
        self._retries = Counter(
            "trustguard_retries", "Transactions given their first answer.", registry=registry
        )

    def requested(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def replied(self, reply: Reply) -> None:
        self._retries.inc(len(reply.answers) - len(reply.fresh))
        for answer in reply.fresh:
            self._scored.labels(answer["action"]).inc()
