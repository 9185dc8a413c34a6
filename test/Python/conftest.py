import os
from collections.abc import Iterator

import jax
import pytest

# Processes that the tests start share a GPU with this one.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
jax.config.update("jax_num_cpu_devices", 8)


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HLOGPU_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
