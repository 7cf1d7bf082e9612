"""Packages that only some calls need."""

from typing import Any


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("A frame needs pandas: pip install pandas.") from error
    return pandas
