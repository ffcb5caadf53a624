import gc

import pytest

from tests.differential.harness import OBJECTS_BETWEEN_COLLECTIONS


@pytest.fixture(autouse=True)
def _rare_collections():
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    yield
    gc.set_threshold(*usual)
