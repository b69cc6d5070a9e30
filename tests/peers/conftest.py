import random

import pytest
import torch

pytest.register_assert_rewrite("harness")


@pytest.fixture(autouse=True)
def pick(request: pytest.FixtureRequest) -> random.Random:
    """Seeds PyTorch from the test's name and parameters, and gives a source of random options."""
    source = random.Random(request.node.name)
    torch.manual_seed(source.getrandbits(32))
    return source
