"""The rows of the benchmark, in the order in which they run."""

from collections.abc import Callable, Iterator

from . import (
    backlog,
    bad_day,
    cluster,
    draining,
    features,
    idle,
    interfaces,
    lone,
    matching,
    security,
    speed,
    stress,
)
from .results import Result
from .session import Session

ROWS: dict[str, Callable[[Session], Iterator[Result]]] = {
    "queue": speed.queue,
    "lone": lone.rates,
    "latency": lone.latency,
    "rationed-disk": lone.rationed_disk,
    "lone-rest": lone.rest,
    "features": features.shared,
    "own-features": features.own,
    "command-line": interfaces.command_line,
    "stomp": interfaces.stomp,
    "fanout": speed.fanout,
    "headers": speed.headers,
    "filters": speed.filters,
    "selectors": speed.selectors,
    "filter-forms": matching.groups,
    "consumers": matching.consumers,
    "names": matching.names,
    "neighbours": matching.neighbours,
    "history": bad_day.history,
    "bad-day": bad_day.operations,
    "rest": speed.rest,
    "access": security.access,
    "large": speed.large,
    "backlog": backlog.one_group,
    "backlog-groups": backlog.ten_groups,
    "spread": draining.spread,
    "large-crowds": draining.large,
    "postgres": cluster.rates,
    "far-postgres": draining.far,
    "takeover": cluster.takeover,
    "slow-disk": stress.slow_disk,
    "upkeep": stress.upkeep,
    "idle": idle.connections,
}
