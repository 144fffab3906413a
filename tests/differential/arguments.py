"""The values that programs choose from: those that applications send, and odd ones."""

from typing import Any

from .codec import Typed
from .program import BRIEF_MS

HOUR_MS = 3_600_000
KEYS = ["a", "a", "b", "a.b", "a.b.c", "b.a", "", "a.", ".", "a..b", "*"]
PATTERNS = [
    "a",
    "#",
    "#",
    "*",
    "a.*",
    "a.#",
    "#.b",
    "*.*",
    "#.#",
    "*.#",
    "a.*.b",
    "a.#.c",
    "",
    "a*",
]
EXCHANGE_TYPES = ["direct", "fanout", "topic", "headers"]
MATCH_MODES = ["all", "any", "all-with-x", "any-with-x"]

ODD_VALUES: list[Any] = [
    *(-1, 0, 1, 2, 255, 256, True, False, None, "", "5", "true", "nonsense", [], [1], {}),
    *(Typed(letter, 2) for letter in "bBsuil"),
    *(Typed("l", number) for number in (2**32, 315_360_000_000, 315_360_000_001, 2**63 - 1)),
    Typed("d", 2.0),
    Typed("f", 2.5),
    Typed("T", 2),
    Typed("x", b"a"),
    Typed("D", b"\0\0\0\0\2"),
]

#: Every queue argument that either broker knows from RabbitMQ, with values that mean something.
QUEUE_ARGUMENTS: dict[str, list[Any]] = {
    "x-message-ttl": [0, BRIEF_MS, HOUR_MS],
    "x-expires": [HOUR_MS],
    "x-max-length": [0, 1, 2],
    "x-max-length-bytes": [0, 5],
    "x-overflow": ["drop-head", "reject-publish", "reject-publish-dlx"],
    "x-dead-letter-exchange": ["", "$x0"],
    "x-dead-letter-routing-key": ["a"],
    "x-dead-letter-strategy": ["at-most-once", "at-least-once"],
    "x-max-priority": [0, 1, 255],
    "x-single-active-consumer": [True, False],
    "x-queue-type": ["classic", "quorum", "stream"],
    "x-delivery-limit": [-1, 0, 3],
    "x-consumer-timeout": [HOUR_MS],
    "x-queue-mode": ["default", "lazy"],
    "x-queue-version": [1, 2],
    "x-queue-leader-locator": ["client-local", "balanced", "random", "least-leaders"],
    "x-queue-master-locator": ["client-local", "min-masters"],
    "x-ha-policy": ["all"],
    "x-quorum-initial-group-size": [1, 3],
    "x-quorum-target-group-size": [3],
    "x-max-in-memory-length": [0, 10],
    "x-max-in-memory-bytes": [0, 10],
    "x-max-age": ["1D"],
    "x-stream-max-segment-size-bytes": [1000],
    "x-stream-filter-size-bytes": [16],
    "x-initial-cluster-size": [1],
    "x-unknown": [1],
    "unknown": [1],
}
CONSUME_ARGUMENTS = ["x-priority", "x-consumer-timeout", "x-cancel-on-ha-failover", "x-unknown"]
CONSUME_ARGUMENTS += ["x-stream-offset", "x-stream-filter"]

#: Few, so that bindings and messages often agree.
MATCHED_HEADERS: dict[str, list[Any]] = {
    "h": [1, 1, 2, "1", Typed("l", 1), Typed("b", 1), Typed("d", 1.0), True, None],
    "g": ["a", "a", "b", "", Typed("x", b"a"), ["a"], {"k": 1}, None],
    "x-h": [1, 2],
}
#: An application's own headers, with names that fanq or RabbitMQ give a meaning elsewhere.
LOOKALIKE_HEADERS: dict[str, list[Any]] = {
    "x-dedup-id": ["same", "same", 7, "", ["a"], "d" * 300],
    "x-channel": ["one", "one", "two", 7, "", {}, "c" * 300],
    "x-delay": ["PT5S", "", "soon", 0, -5, None, True, [1]],
    "x-delivery-count": [5, "many"],
    "x-first-death-reason": ["mine"],
    "x-last-death-queue": ["mine"],
    "x-death": [
        "mine",
        [],
        [
            {
                "count": Typed("l", 3),
                "reason": "rejected",
                "queue": "$q0",
                "time": Typed("T", 5),
                "exchange": "",
                "routing-keys": ["$q0"],
            }
        ],
    ],
}
PROPERTIES: dict[str, list[Any]] = {
    "content_type": ["text/plain", ""],
    "content_encoding": ["gzip"],
    "correlation_id": ["c", ""],
    "reply_to": ["$q0", ""],
    "message_id": ["same", ""],
    "timestamp": [0, 1_700_000_000],
    "type": ["t"],
    "user_id": ["guest"],
    "app_id": ["app"],
    "cluster_id": ["c"],
    "headers": [{}],
}
ODD_PROPERTIES: dict[str, list[Any]] = {
    "expiration": ["", "-1", "1.5", "soon", " 5", "+3600000", "03600000", "-0", "315360000001"],
    "user_id": ["other", ""],
    "delivery_mode": [0, 3],
    "immediate": [True],
}


def is_a_moment(value: Any) -> bool:
    """Whether the next step would race with a timer of this many milliseconds."""
    number = value.value if isinstance(value, Typed) else value
    return type(number) is int and 0 < number < HOUR_MS
