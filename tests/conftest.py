import os

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture
def on_the_cpu(monkeypatch):
    """Other tests load their models onto a GPU, where there is one."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


@pytest.fixture
def site(tmp_path):
    from polyprompt.engines.base import Site

    return Site(cache=tmp_path / "cache", spending=tmp_path / "spending")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny("llama")` is the checkpoint of a tiny random model, built once."""
    from functools import cache

    from tiny_models import build

    return cache(lambda architecture, **changes: build(architecture, tmp_path_factory.mktemp("m"), **changes))


@pytest.fixture
def script(monkeypatch):
    from scripted import Script

    script = Script()
    monkeypatch.setattr("polyprompt.inference.session.open_engine", script)
    return script


@pytest.fixture
def scripted(tmp_path, script):
    """A workspace whose model `m` answers `A`, and whose model `t` translates by tagging the text."""
    from scripted import scripted_model
    from workspaces import Workspace

    workspace = Workspace(tmp_path)
    workspace.study["models"] = {name: scripted_model(name) for name in "mt"}
    script.replies.update(m=lambda _: "A", t=lambda query: f"{query.passage.target}({query.passage.text})")
    return workspace


@pytest.fixture
def loopback():
    from loopback_service import serving

    with serving() as server:
        yield server
