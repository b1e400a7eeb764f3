"""No message shows a password, however it is written."""

import traceback

import pytest

from backmodel.errors import BackmodelError
from backmodel.registry import Registry
from backmodel.tasks.store import TaskStore
from backmodel.urls import without_secrets
from infra.services import free_port

PASSWORDS = [
    f"hunter{it}tiger" for it in ("", "/", " ", "@", "@x/", "?", "#", ":", "%40", "[", "é")
]
FORMS = ["{scheme}://me:{password}@{place}", "{scheme}://{place}?password={password}"]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("form", [*FORMS, "{scheme}://me@corp:{password}@{place}?token={password}"])
@pytest.mark.parametrize("place", ["127.0.0.1:5432/tasks", "[::1]", "db/tasks"])
def test_only_the_place_is_shown(form, place, password):
    address = form.format(scheme="postgresql", password=password, place=place)
    assert without_secrets(address) == f"postgresql://{place}"


@pytest.mark.parametrize(
    "address", ["sqlite:////home/me@corp/a b.db", "models:/back@champion", "https://host/@me/a.csv"]
)
def test_an_address_with_no_secret_is_shown_as_it_is(address):
    assert without_secrets(address) == address


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scheme", ["postgresql", "http", "unknown"])
def test_errors_about_either_store_keep_the_password_back(form, scheme, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for password in PASSWORDS:
        for place in (f"127.0.0.1:{free_port()}/x", "127.0.0.1:port/x"):
            address = form.format(scheme=scheme, password=password, place=place)
            for use in (_use_tasks, _use_registry):
                with pytest.raises(BackmodelError, match=r"127\.0\.0\.1|HOST:PORT") as failure:
                    use(address, tmp_path)
                printed = "".join(traceback.format_exception(failure.value))
                assert "hunter" not in printed
                assert "tiger" not in printed


@pytest.mark.parametrize("address", ["postgresql://me:hunter/x", "me:hunter@x", "password=hunter"])
def test_an_address_that_cannot_be_read_is_not_quoted(address, tmp_path):
    for use in (_use_tasks, _use_registry):
        with pytest.raises(BackmodelError, match="HOST:PORT") as failure:
            use(address, tmp_path)
        assert "hunter" not in str(failure.value)


def _use_tasks(address, home):
    TaskStore(address, home).heads()


def _use_registry(address, home):
    Registry(home, address).champion("back")
