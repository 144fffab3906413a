"""A lone message is synced by the thread that read it. A disk that then stalls stops only it."""

import contextlib
import select
import subprocess
from pathlib import Path

from pika.spec import Basic, Confirm

from tests.harness.amqp import Broker, declare
from tests.harness.wire import publish

HEARTBEAT = 8


def test_a_stuck_sync_confirms_nothing_and_stops_nobody_else(start_server, tmp_path):
    library, hold = tmp_path / "held_sync.so", tmp_path / "hold"
    source = Path(__file__).with_name("held_sync.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    server = start_server(listen=["amqp"], env={"LD_PRELOAD": str(library), "HOLD": str(hold)})
    with contextlib.closing(Broker(server.ports["amqp"])) as broker:
        publisher, consumer = broker.wire(), broker.wire()
        publisher.call(declare("q"))
        publisher.call(Confirm.Select())
        # Enough for the disk to count as quick.
        for _ in range(100):
            publisher.call(publish(b"early", delivery_mode=2), "Basic.Ack")
        beating = broker.wire(heartbeat=1)

        hold.touch()
        try:
            publisher.send(publish(b"late", delivery_mode=2))
            assert beating.read_frame()[0] == HEARTBEAT
            assert server.request("GET", "/healthz").status == 200
            consumer.send(Basic.Get(queue="q", no_ack=True))
            assert consumer.expect("Basic.GetOk")[0].body == b"early"
            assert not select.select([publisher.socket], [], [], 0)[0], "confirmed before its sync"
        finally:
            hold.unlink()
        publisher.expect("Basic.Ack")
