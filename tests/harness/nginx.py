"""A throwaway nginx in front of one server, on loopback."""

from __future__ import annotations

import contextlib
import functools
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .binary import ROOT
from .prerequisites import require
from .waiting import eventually

if TYPE_CHECKING:
    from .access import Certificate

INSTALLED = ROOT / "target/tools/nginx"
SETTINGS = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    log_format seen '$request_method $uri $http_sec_fetch_site';
    access_log access.log seen;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        {listening}
        location / {{
            proxy_pass {upstream};
            {directives}
        }}
    }}
}}
"""


@functools.cache
def find_nginx() -> str | None:
    return shutil.which("nginx") or shutil.which("nginx", path=INSTALLED / "usr/sbin")


@contextlib.contextmanager
def nginx(
    port: int, upstream: str, *directives: str, certificate: Certificate | None = None
) -> Iterator[Path]:
    """Gives the log of requests. Unless a directive says otherwise, `Host` is the upstream's."""
    require(find_nginx(), "nginx")
    listening = f"listen 127.0.0.1:{port}{' ssl' if certificate else ''};"
    if certificate:
        listening += f"ssl_certificate {certificate.path};"
        listening += f"ssl_certificate_key {certificate.key_path};"
    settings = SETTINGS.format(
        listening=listening, upstream=upstream, directives="".join(f"{it};" for it in directives)
    )
    libraries = ":".join(str(path) for path in INSTALLED.glob("usr/lib/*-linux-*"))
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "nginx.conf").write_text(settings)
        command = [str(find_nginx()), "-p", name, "-c", "nginx.conf", "-e", "stderr"]

        def is_listening() -> bool:
            assert process.poll() is None, "nginx did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen(command, env={"LD_LIBRARY_PATH": libraries}) as process:
            try:
                eventually(is_listening, "nginx to start")
                yield directory / "access.log"
            finally:
                process.kill()
