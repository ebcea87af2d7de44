"""A walpost that takes its connectors over the REST API."""

import pytest

from tests.system.api.responder import Responder


@pytest.fixture
def start_worker(start_relay, kafka, tmp_path):
    """All workers of one test share a state directory, `tmp_path / "state"`."""

    def start(*arguments, **options):
        arguments = ["--state-dir", tmp_path / "state", *arguments]
        return start_relay(None, kafka.bootstrap, arguments=arguments, **options)

    return start


@pytest.fixture
def responder(tmp_path):
    return Responder(tmp_path / "elsewhere")
