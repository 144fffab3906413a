"""Makes a cluster's database from a directory that make.py made, and dumps it.

    python -m tests.durability.old_data.dump NAME

writes NAME.sql.xz here. Add one when the schema gains a version or a table, and never replace one.
"""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness import run_fanq
from tests.harness.cluster import Node
from tests.harness.postgres import Postgres, find_programs

from ..directories import run
from .make import HERE, contents, unpack


def main(name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        url, directory = postgres.admin.url, Path(scratch)
        run_fanq("migrate", "--from", unpack(name, directory), "--to", url).check_returncode()
        # A crash leaves a node's row, owned cells, and batches behind the checkpoints.
        node = Node(directory / "node", postgres.admin)
        node.start()
        try:
            run(node, "cell", "assign", "log", "assigned")
            contents(node)
        finally:
            node.kill()
        command = [f"{find_programs()}/pg_dump", "--no-owner", "--inserts", url]
        lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    with lzma.open(HERE / f"{name}.sql.xz", "xt") as dump:
        # An older psql would not know its own newer commands.
        dump.writelines(line for line in lines if not line.startswith("\\"))


if __name__ == "__main__":
    main(sys.argv[1])
