"""Python's values, as strict JSON can hold them."""

import datetime
import math
import sys
from collections.abc import Callable, Mapping


def plain(value: object, otherwise: Callable[[object], object] = str) -> object:
    """What is missing or not finite becomes None, and a time becomes ISO 8601."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, (list, tuple)):
        return [plain(item, otherwise) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item, otherwise) for key, item in value.items()}
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if numpy and isinstance(value, numpy.datetime64):
        return plain(value.astype("datetime64[us]").item())
    if numpy and isinstance(value, numpy.floating):
        return plain(float(value))
    if numpy and isinstance(value, (numpy.integer, numpy.bool_)):
        return plain(value.item())
    return otherwise(value)
