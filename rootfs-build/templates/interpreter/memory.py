"""Keeps a clone from writing to the pages that it shares with its template."""

import gc


def freeze() -> None:
    """A collection writes to every object that it visits, so spare all that exist now."""
    gc.collect()
    gc.freeze()
