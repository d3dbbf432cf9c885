"""A real llama.cpp server with a real, tiny model. It is good for protocols, and useless for answers.

Import the fixture, then use `model="chat/tiny", base_url=local_model`. `model=TINY` starts its own server.
"""

import pytest

from ray_agents.models.local import serve_local

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = f"local/{REPO}"
WINDOW = 2048


@pytest.fixture(scope="session")
def local_model():
    with serve_local(TINY, WINDOW) as url:
        yield url
