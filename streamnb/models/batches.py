"""Mini-batches as River passes them: pandas objects, or plain sequences of messages."""

from typing import Any

import numpy as np

from streamnb.features.sparse import Features
from streamnb.features.v1.words import LARGEST_COUNT, fingerprints
from streamnb.models.textbook.events import Events


def batch_features(events: Events, batch: Any) -> Features:
    """In a data frame, a missing cell is a missing value or an absent word."""
    if isinstance(batch, str | dict):
        raise TypeError("a batch is a data frame or a sequence of messages, not one message")
    if not hasattr(batch, "columns"):
        return events.features_many(as_list(batch))
    if events.width > 1:
        return events.features_many(batch.astype(object).where(batch.notna(), None).to_dict("records"))
    if len(set(map(str, batch.columns))) < len(batch.columns):
        raise ValueError("two columns have the same name")
    if len(batch.columns) and hasattr(batch, "sparse"):
        matrix = batch.sparse.to_coo().tocsr()
        columns, values, ends = matrix.indices, matrix.data.astype(np.float64), matrix.indptr[1:].astype(np.int64)
    else:
        dense = batch.to_numpy(np.float64, na_value=0.0)
        rows, columns = np.nonzero(dense)
        values, ends = dense[rows, columns], np.searchsorted(rows, np.arange(len(dense)), "right")
    if (values < 0).any() or (values > LARGEST_COUNT).any():
        raise ValueError(f"counts must be numbers from 0 to {LARGEST_COUNT:g}")
    return Features(fingerprints(list(map(str, batch.columns)))[columns], values, ends).where(values > 0)


def as_list(items: Any) -> list[Any]:
    return list(items.tolist() if hasattr(items, "tolist") else items)


def like(batch: Any, results: list[Any]) -> Any:
    """A series for a pandas batch, and otherwise the list."""
    if not hasattr(batch, "iloc"):
        return results
    import pandas as pd

    return pd.Series(results, index=batch.index)


def table_like(batch: Any, rows: Any, columns: list[Any]) -> Any:
    """A data frame for a pandas batch, and otherwise a list of dicts."""
    if not hasattr(batch, "iloc"):
        return [dict(zip(columns, row, strict=True)) for row in rows.tolist()]
    import pandas as pd

    return pd.DataFrame(rows, index=batch.index, columns=columns)
