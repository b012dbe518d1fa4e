"""This module reads and writes batches in the forms that users hold them in.

Those are sequences, series, data frames of pandas, polars or Arrow, arrays and sparse matrices.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.features.text.words import LARGEST_COUNT, fingerprints
from streamnb.messages.values.names import numbered_repeats
from streamnb.models.events.base import Events


class NamedMatrix(NamedTuple):
    """This pairs an array or a sparse matrix with the names of its columns."""

    matrix: Any
    columns: Sequence[Any]


def columns_of(table: Any) -> Sequence[Any]:
    """Return the names of a table's columns. An array's columns are named by their numbers."""
    frame = table if hasattr(table, "iloc") else _wrapped(table)
    if hasattr(frame, "columns"):
        return list(frame.columns)
    return range(table.shape[1] if hasattr(table, "shape") else len(table[0]))


def with_names(table: Any, learned: Sequence[Any] | None, model: str) -> Any:
    """Give a table the column names of the one that was learned before it, if either of the two has none."""
    if learned is None:
        return table
    columns = columns_of(table)
    if hasattr(table, "columns"):
        shares_names = not {str(name).lower() for name in columns}.isdisjoint(str(name).lower() for name in learned)
        if shares_names or not (_are_numbered(columns) or _are_numbered(learned)):
            return table
    if len(columns) != len(learned):
        raise ValueError(f"X has {len(columns)} features, but {model} is expecting {len(learned)} features as input")
    if hasattr(table, "iloc"):
        return table.set_axis(list(learned), axis="columns")
    if isinstance(frame := _wrapped(table), nw.DataFrame):
        return frame.rename(dict(zip(columns, map(str, learned), strict=True))).to_native()
    return table if isinstance(learned, range) else NamedMatrix(table, learned)


def _are_numbered(columns: Sequence[Any]) -> bool:
    """Say whether these are an array's columns, or those of a data frame that was made of one."""
    names = (str(name).removeprefix("column_") for name in columns)  # polars adds that prefix
    return isinstance(columns, range) or all(name == str(number) for number, name in enumerate(names))


def batch_features(events: Events, batch: Any) -> Features:
    """Extract a batch's features. In a table, a missing cell is a missing value or an absent word."""
    if not is_table(batch):
        return events.features_many(as_list(batch))
    return events.features_many(as_records(batch)) if events.width > 1 else as_counts(batch)


def is_table(batch: Any) -> bool:
    """Say whether a batch has a column for each feature, rather than an item for each message."""
    if isinstance(batch, str | bytes | dict) and not is_sparse(batch):
        raise TypeError("a batch is a table or a sequence of messages, not one message")
    if isinstance(batch, list | tuple) and not isinstance(batch, NamedMatrix):
        return bool(batch) and isinstance(batch[0], list | tuple | np.ndarray)
    return hasattr(batch, "columns") or getattr(batch, "ndim", 1) == 2


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr") or (hasattr(table, "iloc") and len(table.columns) > 0 and hasattr(table, "sparse"))


def as_list(items: Any) -> list[Any]:
    if isinstance(series := _wrapped(items), nw.Series) and not hasattr(items, "tolist"):
        return series.to_list()
    return list(items.tolist() if hasattr(items, "tolist") else items)


def as_records(table: Any) -> list[dict[Any, Any]]:
    """Return a table's rows as dicts. An array's columns are named by their numbers."""
    if hasattr(table, "iloc"):
        cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        names = numbered_repeats(table.columns.tolist())
        return [dict(zip(names, row, strict=True)) for row in cells]
    if isinstance(frame := _wrapped(table), nw.DataFrame):
        return frame.rows(named=True)
    matrix, columns = table if isinstance(table, NamedMatrix) else (table, columns_of(table))
    return [dict(zip(columns, row, strict=True)) for row in as_list(matrix.toarray() if is_sparse(matrix) else matrix)]


def as_counts(table: Any) -> Features:
    """Read a table of word counts, in which each column is a word."""
    frame = table if hasattr(table, "iloc") else _wrapped(table)
    table = table.matrix if isinstance(table, NamedMatrix) else table
    if is_sparse(table):
        matrix = (table.sparse.to_coo() if hasattr(table, "iloc") else table).tocsr(copy=True)
        matrix.sum_duplicates()
        columns, values, ends = matrix.indices, matrix.data.astype(np.float64), matrix.indptr[1:].astype(np.int64)
    else:
        if hasattr(table, "iloc"):
            matrix = table.to_numpy(np.float64, na_value=0.0)
        else:
            matrix = np.asarray(frame.to_numpy() if isinstance(frame, nw.DataFrame) else table, np.float64)
        rows, columns = np.nonzero(matrix)
        values, ends = matrix[rows, columns], np.searchsorted(rows, np.arange(len(matrix)), "right")
    if (values < 0).any() or (values > LARGEST_COUNT).any():
        fault = "Negative values in data" if (values < 0).any() else "Too large a value in data"
        raise ValueError(f"{fault}: counts must be numbers from 0 to {LARGEST_COUNT:g}")
    if hasattr(frame, "columns"):
        names = list(map(str, frame.columns))
        if len(set(names)) < len(names):
            raise ValueError("two columns have the same name")
    else:  # a hashing vectoriser's matrix has a million columns
        used, columns = np.unique(columns, return_inverse=True)
        names = list(map(str, used.tolist()))
    return Features(fingerprints(names)[columns], values, ends).where(values > 0)


def series_like(batch: Any, results: list[Any]) -> Any:
    """Return the results as a series of the batch's own library, or else as a list."""
    if hasattr(batch, "iloc"):
        import pandas as pd

        return pd.Series(results, index=batch.index)
    if isinstance(frame := _wrapped(batch), nw.DataFrame | nw.Series):
        return nw.new_series("", results, backend=frame.implementation).to_native()
    return results


def table_like(batch: Any, rows: Any, columns: list[Any]) -> Any:
    """Return the rows as a data frame of the batch's own library, or else as a list of dicts.

    Only pandas keeps the types of the columns' names.
    """
    if hasattr(batch, "iloc"):
        import pandas as pd

        return pd.DataFrame(rows, index=batch.index, columns=columns)
    if isinstance(frame := _wrapped(batch), nw.DataFrame | nw.Series):
        named = {str(name): np.ascontiguousarray(rows[:, at]) for at, name in enumerate(columns)}
        return nw.from_dict(named, backend=frame.implementation).to_native()
    return [dict(zip(columns, row, strict=True)) for row in rows.tolist()]


def _wrapped(batch: Any) -> Any:
    """Wrap a data frame or a series in narwhals, and pass anything else through."""
    if isinstance(batch, list):
        return batch
    if hasattr(batch, "__arrow_c_array__") and hasattr(batch, "schema"):  # a record batch
        return nw.from_arrow(batch, backend="pyarrow")
    return nw.from_native(batch, eager_only=True, allow_series=True, pass_through=True)
