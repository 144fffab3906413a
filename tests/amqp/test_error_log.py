"""Errors of channels are logged with their user and reason, at a bounded rate."""

import pytest


@pytest.mark.fanq_only
def test_a_client_in_a_loop_gets_a_few_lines(server, channel):
    for number in range(30):
        other = channel.sibling()
        with other.refused(404):
            other.queue_declare(f"absent-{number}", passive=True)
    lines = [line for line in server.log.splitlines() if "closing an AMQP channel" in line]
    assert 1 <= len(lines) <= 20
    assert "guest" in lines[0]
    assert "absent-0" in lines[0]
