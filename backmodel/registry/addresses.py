"""From the address that a user gives to the one that MLflow needs."""

import re
from importlib.util import find_spec

from backmodel.errors import RegistryError
from backmodel.registry import sqlite
from backmodel.urls import escaped


def usable(uri: str) -> str:
    """The same store, from any folder and with the driver that is installed."""
    if uri.startswith("databricks"):  # Its profile may have a colon.
        return uri
    if uri.startswith("sqlite:"):
        return sqlite.anchored(uri)
    try:
        uri = escaped(uri)
    except ValueError:
        raise _unusable("its port is no number") from None
    if "://" not in uri and re.search("[@=]", uri):
        raise _unusable("it has no scheme")
    # SQLAlchemy's own choice is psycopg, and `.[cluster]` brings psycopg2.
    driver = "postgresql+psycopg2" if find_spec("psycopg2") else "postgresql"
    return re.sub("^postgres(ql)?(?=://)", driver, uri)


def default_registry(tracking_uri: str) -> str:
    """As in MLflow. On Databricks, only Unity Catalog has aliases."""
    return re.sub("^databricks(?=$|://)", "databricks-uc", tracking_uri)


def _unusable(cause: str) -> RegistryError:
    """It does not quote the address, in which a password cannot be told from the rest."""
    return RegistryError(
        "The MLflow address in --tracking-uri, MLFLOW_TRACKING_URI or MLFLOW_REGISTRY_URI cannot "
        f"be read: {cause}. Write http://HOST:PORT, postgresql://USER@HOST:PORT/DATABASE or "
        "sqlite:///FILE."
    )
