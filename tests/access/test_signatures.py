"""OCI request signatures, from Oracle's SDKs and by hand."""

import base64
import hashlib
import os
import shutil
import subprocess
import time
from email.utils import formatdate

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from tests.harness import ROOT, free_port, require
from tests.harness.access import TENANCY, User
from tests.harness.sdk import Sdk, not_found, refused

from .support import messages_of

BODY = b'{"messages": [{"content": "signed"}]}'
COVERED = ["date", "(request-target)", "host", "content-length", "content-type", "x-content-sha256"]
STRANGER = User("stranger", "")


@pytest.fixture(scope="module")
def queue(shared_world):
    return shared_world.queue()


def put(world, queue, *, covered=COVERED, skew=0, signer=None, query="", body=BODY, **changes):
    """`sent` overrides headers after the signing, and other changes the signature's parameters."""
    path = messages_of(queue)
    headers = {
        "date": formatdate(time.time() + (0 if "x-date" in covered else skew), usegmt=True),
        "x-date": formatdate(time.time() + skew, usegmt=True),
        "host": world.server.url.removeprefix("http://"),
        "content-length": str(len(BODY)),
        "content-type": "application/json",
        "x-content-sha256": base64.b64encode(hashlib.sha256(BODY).digest()).decode(),
    }
    values = {**headers, "(request-target)": f"post {path}"}
    text = "\n".join(f"{name}: {values.get(name)}" for name in covered).encode()
    signature = (signer or world.root).key.sign(text, padding.PKCS1v15(), hashes.SHA256())
    sent = changes.pop("sent", {})
    parameters = {
        "version": "1",
        "keyId": f"{TENANCY}/{world.root.id}/{world.root.fingerprint}",
        "algorithm": "rsa-sha256",
        "headers": " ".join(covered),
        "signature": base64.b64encode(signature).decode(),
        **changes,
    }
    pairs = ",".join(f'{name}="{value}"' for name, value in parameters.items() if value)
    headers = {**headers, "authorization": f"Signature {pairs}", **sent}
    return world.server.request("POST", path + query, body, headers)


def test_the_python_sdk_acts_as_the_owner_of_its_key(world):
    world.allow("use queue-push in tenancy")
    queue = world.queue()
    hers = type(queue)(Sdk(world.server, world.ann), queue.id)
    hers.put("grüße")
    with not_found():
        hers.get()
    message = queue.get_one()
    assert message.content == "grüße"
    queue.extend(message, 5)
    queue.delete(message)
    assert queue.counts(channel_id="a b/ü&=") == (0, 0, 0)
    with refused(401, "NotAuthenticated", "fingerprint"):
        Sdk(world.server, STRANGER).admin.list_queues()


def test_the_typescript_sdk_runs_its_example(world, tmp_path):
    tools = ROOT / "target/tools/node"
    require((tools / "installed").exists(), "target/tools/node")
    modules = tools / "node_modules"
    world.allow("manage queues in compartment id ocid1.compartment.oc1..example")
    settings = world.ann.oci_config
    (tmp_path / "key.pem").write_text(settings.pop("key_content"))
    lines = ["[DEFAULT]", f"key_file={tmp_path}/key.pem", *map("=".join, settings.items())]
    (tmp_path / "config").write_text("\n".join(lines))
    project = shutil.copytree(ROOT / "examples/typescript", tmp_path / "project")
    (tmp_path / "node_modules").symlink_to(modules)
    compiler = [modules / ".bin/tsc", "--project", project, "--noCheck", "--outDir", project / "js"]
    subprocess.run(compiler, check=True)
    environment = {
        **os.environ,
        # Should the override ever break, a client that obeys a proxy stops here.
        "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}",
        "NO_PROXY": "127.0.0.1",
        "FANQ_URL": world.server.url,
        "OCI_CONFIG_FILE": str(tmp_path / "config"),
    }
    subprocess.run(["node", project / "js/orders.js"], env=environment, check=True)
    assert 'user="ann" operation="DELETE_QUEUE" queue="orders"' in world.server.log


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"skew": 280},
        {"skew": -280},
        {"version": None},
        {"covered": COVERED[::-1]},
        {"covered": ["x-date", *COVERED[1:]], "sent": {"date": formatdate(0, usegmt=True)}},
    ],
)
def test_a_good_signature_passes(world, queue, how):
    assert put(world, queue, **how).status == 200
    assert queue.contents() == ["signed"]


@pytest.mark.parametrize(
    ("how", "named"),
    [
        ({"body": BODY.replace(b"signed", b"forged")}, "x-content-sha256"),
        *(({"covered": [n for n in COVERED if n != out]}, f"must cover {out}") for out in COVERED),
        ({"covered": [*COVERED, "x-absent"]}, "x-absent"),
        ({"covered": COVERED * 6}, "at most 32"),
        ({"skew": 320}, "clock"),
        ({"skew": -320}, "clock"),
        ({"skew": -320, "covered": ["x-date", *COVERED[1:]]}, "x-date is"),
        ({"sent": {"date": "yesterday"}}, "not a date"),
        ({"sent": {"host": "localhost"}}, "does not match"),
        ({"query": "?added=1"}, "does not match"),
        ({"signer": STRANGER}, "does not match"),
        ({"keyId": f"t/u/{':'.join(['00'] * 16)}"}, "fingerprint"),
        ({"keyId": "ST$token"}, "security token"),
        ({"keyId": "root"}, "TENANCY/USER/FINGERPRINT"),
        ({"algorithm": "hmac-sha256"}, "rsa-sha256"),
        ({"version": "2"}, "version"),
        ({"signature": "!"}, "base64"),
        ({"signature": "A" * 9000}, "Authorization"),
        ({"KEYID": "a/b/c"}, "Authorization"),
        *(({name: None}, f"no {name}") for name in ("keyId", "algorithm", "headers", "signature")),
        *(
            ({"sent": {"authorization": text}}, "Authorization")
            for text in ("", "Signature", 'Signature keyId="open', "Bearer token", "Signature é")
        ),
    ],
)
def test_a_bad_signature_is_refused_with_the_reason(world, queue, how, named):
    response = put(world, queue, **how)
    assert (response.status, response.json["code"]) == (401, "NotAuthenticated")
    assert named in response.json["message"]
    assert queue.contents() == []
