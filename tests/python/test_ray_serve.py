"""examples/ray_serve.py on a Ray of its own, on the loopback interface. `./dev ray` runs this."""

import json
import socket
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import ray
from python_case import DIGITS, EXPECTED, IMAGES, ROOT
from ray import serve

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    # Without this file Ray asks the clouds' metadata addresses where it is, even if it is to report nothing.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps every part of Ray on loopback
        patch.setenv("PYTHONPATH", str(ROOT / "examples"))
        patch.setattr(sys, "path", [str(ROOT / "examples"), *sys.path])
        import ray_serve

        ray.init(address="local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(ray_serve.build({"model": str(DIGITS), "replicas": "2"}))
        yield f"http://127.0.0.1:{port}/"
        serve.shutdown()
        ray.shutdown()


def ask(url, request):
    with OPENER.open(url, json.dumps(request).encode(), timeout=60) as response:
        return response.headers["Replica"], json.load(response)


def test_both_replicas_give_right_answers(url):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda i: ask(url, {"image": IMAGES[i % 8, None].tolist()}), range(200)))
    assert [answer["digit"] for _, answer in answers] == [[EXPECTED["digit"][i % 8]] for i in range(200)]
    assert len({replica for replica, _ in answers}) == 2


def test_a_bad_request_gets_the_librarys_message(url):
    with pytest.raises(urllib.error.HTTPError) as caught:
        ask(url, {"image": [1.0]})
    assert caught.value.code == 400
    assert "input 'image' has shape [1]" in json.load(caught.value)["error"]
