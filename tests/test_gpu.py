"""`make test-gpu` itself, with no card."""

import pytest

from tests import gpu
from tests.cuda import pretend_cuda


def test_it_stops_where_there_is_no_card(monkeypatch):
    monkeypatch.setattr("backmodel.model.devices.has_cuda", lambda: False)
    with pytest.raises(SystemExit, match="no CUDA card"):
        gpu.main()


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_it_passes_under_cudas_rules(tmp_path, capsys):
    with pretend_cuda():
        gpu.check(tmp_path, {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}, 8)
    assert "texts a second on cuda (Pretend)" in capsys.readouterr().out
