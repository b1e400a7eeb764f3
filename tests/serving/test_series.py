from ray.util.metrics import Counter

from serving.series import record


def test_a_count_that_ray_refuses_is_logged_and_not_raised(monkeypatch):
    logged = []
    monkeypatch.setattr("serving.series.log_failure", lambda _, error: logged.append(type(error)))
    counter = Counter("counted", tag_keys=("label",))
    record(counter.inc, 1, label="réclamation")
    record(counter.inc, 0, label="billing")
    assert logged == [ValueError]
