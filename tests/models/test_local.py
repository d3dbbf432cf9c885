import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import psutil
import pytest
from huggingface_hub import hf_hub_download

from ray_agents.core.errors import UsageError
from ray_agents.models.convert import check
from ray_agents.models.local import serve_local
from ray_agents.models.weights import gguf_file
from tests.support.local_model import REPO, TINY

pytestmark = pytest.mark.slow

SERVE = """
import sys, time
from ray_agents.models.local import serve_local
try:
    with serve_local(sys.argv[1], 256) as url:
        print(url, flush=True)
        time.sleep(100)
except KeyboardInterrupt:
    sys.exit(130)
"""
FIND = """
import sys
from ray_agents.core.errors import UsageError
from ray_agents.models.weights import gguf_file
try:
    print(gguf_file(sys.argv[1]).read_text())
except UsageError as error:
    sys.exit(str(error))
"""


class Hub(BaseHTTPRequestHandler):
    """A model hub with one repository, whose every file holds its own name."""

    files = ("README.md", "m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-Q4_K_M.gguf")

    def do_GET(self):
        self.server.paths.append(self.path)
        listing = {"id": "owner/m", "siblings": [{"rfilename": file} for file in self.files]}
        listing["gguf"] = {"chat_template": "{% if tools %}…{% endif %}"}
        content = (json.dumps(listing) if "/api/" in self.path else self.path.rpartition("/")[2]).encode()
        self.send_response(200 if "/owner/m" in self.path else 404)
        self.send_header("content-length", str(len(content)))
        self.send_header("x-repo-commit", "0" * 40)
        self.send_header("etag", hashlib.sha256(content).hexdigest())
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path):
    def find(name, script=FIND):
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        env |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", script, name], env=env, capture_output=True, text=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.find = [], find
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_announced_and_happens_once(hub):
    first = hub.find("local/owner/m")
    assert first.stdout == "m-Q4_K_M.gguf\n"
    assert "Downloading the model owner/m" in first.stderr
    hub.paths.clear()
    again = hub.find("local/owner/m")
    assert (again.stdout, again.stderr, hub.paths) == (first.stdout, "", [])
    assert hub.find("local/owner/m:q8_0").stdout == "m-Q8_0.gguf\n"


def test_whether_a_model_uses_tools_is_known_before_its_weights_come(hub):
    script = "import sys; from ray_agents.models.providers import resolve\n"
    asked_twice = hub.find("local/owner/m", script + "print(resolve(sys.argv[1]).plans)\n" * 2)
    assert asked_twice.stdout == "True\nTrue\n"
    assert asked_twice.stderr.count("Looking up the model") == 1
    assert not any(".gguf" in path for path in hub.paths)


@pytest.mark.parametrize(
    ("name", "said"), [("local/no/such", "Check its name"), ("local/owner/m:Q2", "no Q2")]
)
def test_a_model_that_the_hub_lacks(hub, name, said):
    _announcement, error = hub.find(name).stderr.splitlines()
    assert said in error


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_server_is_quiet_private_and_ends_with_its_caller(ending):
    gguf_file(TINY)
    command = [sys.executable, "-c", SERVE, TINY]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as caller:
        try:
            assert caller.stdout.readline().startswith("http://127.0.0.1:")
            (server,) = psutil.Process(caller.pid).children()
            assert {connection.laddr.ip for connection in server.net_connections()} == {"127.0.0.1"}
        finally:
            caller.send_signal(ending)
        assert caller.stdout.read() == ""
    deadline = time.monotonic() + 20
    while running(server) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not running(server)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("local/bad.gguf", "could not load"),
        ("local/none.gguf", "no model file"),
        ("local/../x", "OWNER/REPO"),
    ],
)
def test_a_bad_model_gets_one_line(tmp_path, capfd, name, said):
    (tmp_path / "bad.gguf").write_text("This is no model.")
    with pytest.raises(UsageError, match=said) as caught, serve_local(name, 256):
        pass
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match=r"pip install 'ray-agents\[local\]'"), serve_local("local", 256):
        pass


def test_another_architecture_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "qwen3"}')
    with pytest.raises(UsageError, match="as GGUF"):
        check(tmp_path)


def test_conversion_keeps_the_weights_and_pairs_the_rotary_rows():
    converted = {tensor.name: tensor for tensor in gguf.GGUFReader(gguf_file(TINY)).tensors}[
        "blk.0.attn_k.weight"
    ]
    with open(hf_hub_download(REPO, "model.safetensors"), "rb") as file:  # noqa: PTH123
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[
            "model.layers.0.self_attn.k_proj.weight"
        ]
        start, end = entry["data_offsets"]
        file.seek(start, os.SEEK_CUR)
        stored = np.frombuffer(file.read(end - start), np.uint8)
    source = gguf.dequantize(stored, gguf.GGMLQuantizationType.BF16).reshape(entry["shape"])
    rows = gguf.dequantize(converted.data, converted.tensor_type)[[0, 1, 2, 3, 64, 65]]
    assert np.allclose(rows, source[[0, 32, 1, 33, 64, 96]], atol=np.abs(source).max() / 100)
