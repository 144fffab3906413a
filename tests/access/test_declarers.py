"""A dead-letter exchange outlives the user who declared it, with no more than their last rights."""

import pytest

from tests.harness import eventually

from .support import unique

EVERYTHING = "Allow group ann to manage queues in tenancy"


class Scene:
    """Two queues of ann's, which dead-letter to one that she may write and one that she may not."""

    def __init__(self, world):
        self.world, self.hers, self.hidden = world, unique(), unique()
        root = world.channel(world.root)
        root.declare(self.hers)
        root.declare(self.hidden)
        world.allow(f"manage queues in tenancy where target.queue.name = /{self.hers}*/")
        self.declare(world.channel())

    def declare(self, channel):
        for target in (self.hidden, self.hers):
            to_target = {"dead_letter_exchange": "", "dead_letter_routing_key": target}
            channel.declare(f"{self.hers}-to-{target}", message_ttl=0, **to_target)

    def remove_ann(self):
        del self.world.access.users["ann"]
        self.world.rule()

    def arrivals(self):
        """Of one more dead letter from each queue, with those that were waiting."""
        root = self.world.channel(self.world.root)
        for target in (self.hidden, self.hers):
            root.send("m", key=f"{self.hers}-to-{target}")
        eventually(lambda: root.count(self.hers), "the dead letter that is allowed")
        # Unlike an ack, a purge is on disk when it is answered.
        return tuple(root.queue_purge(it).method.message_count for it in (self.hers, self.hidden))


@pytest.fixture
def scene(world):
    return Scene(world)


@pytest.mark.parametrize("crash", [False, True])
def test_it_outlives_its_declarer(world, scene, crash):
    scene.remove_ann()
    assert scene.arrivals() == (1, 0)
    world.server.restart(crash=crash)
    assert scene.arrivals() == (1, 0)


def test_it_outlives_a_declarer_who_was_removed_while_the_server_was_stopped(world, scene):
    world.server.stop()
    del world.access.users["ann"]
    world.access.write("Allow group root to manage queues in tenancy")
    world.server.start()
    assert scene.arrivals() == (1, 0)


def test_a_new_user_of_the_same_name_lends_it_nothing(world, scene):
    scene.remove_ann()
    world.access.add_user("ann")
    world.rule(EVERYTHING)
    assert scene.arrivals() == (1, 0)


def test_nor_does_one_who_took_the_name_between_two_reloads(world, scene):
    world.access.write("Allow group root to manage queues in tenancy", EVERYTHING)
    add = ("add", "ann", "--group", "ann", "--password-stdin")
    for command in [("remove", "ann"), add]:
        edit = world.server.cli("user", *command, "--access", world.access.path, stdin="a new one")
        assert edit.returncode == 0, edit
    world.server.reload()
    assert scene.arrivals() == (1, 0)


def test_a_dead_letter_that_was_refused_arrives_once_the_declarer_may_write(world, scene):
    assert scene.arrivals() == (1, 0)
    world.rule(EVERYTHING)
    world.channel().consume(scene.hidden).expect("m")


def test_a_weaker_user_who_declares_it_takes_nothing_away(world, scene):
    scene.remove_ann()
    bob = world.access.add_user("bob")
    world.rule("Allow group bob to manage queues in tenancy where target.queue.name = /*-to-*/")
    scene.declare(world.channel(bob))
    world.server.restart()
    assert scene.arrivals() == (1, 0)


def test_whoever_may_create_the_queue_adds_their_rights_by_declaring_it(world, scene):
    scene.remove_ann()
    assert scene.arrivals() == (1, 0)
    root = world.channel(world.root)
    scene.declare(root)
    root.consume(scene.hidden).expect("m")
