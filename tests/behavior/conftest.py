import pytest
from support.alex import Bench, alex, scripted_judge
from support.endpoint import Endpoint


@pytest.fixture
def bench(tmp_path):
    with Endpoint(alex()) as target, Endpoint(scripted_judge) as judge:
        yield Bench(tmp_path / "结果 out", target, judge)
