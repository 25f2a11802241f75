"""The embeddings of blocks. numpy is imported only once a vector is handed in."""

from __future__ import annotations

import sqlite3
from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from stillme.errors import BadInput
from stillme.memory.records import Block

if TYPE_CHECKING:
    from numpy.typing import NDArray

Vector: TypeAlias = "Sequence[float] | NDArray[Any]"


class Vectors:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._blocks = array("q")
        self._rows = bytearray()
        for block, vector in database.execute("SELECT block, vector FROM embedding"):
            self._blocks.append(block)
            self._rows += vector

    def want(self, block: Block) -> None:
        if not block.text.isspace():
            self._database.execute("INSERT INTO unembedded VALUES (?, ?)", [block.id, block.labelled])

    def wanted(self) -> list[str]:
        rows = self._database.execute("SELECT text FROM unembedded ORDER BY block")
        return list(dict.fromkeys(text for (text,) in rows))

    def add(self, vectors: Mapping[str, Vector]) -> None:
        for block, text in self._database.execute("SELECT block, text FROM unembedded").fetchall():
            if text in vectors:
                row = self._unit(vectors[text]).tobytes()
                self._database.execute("DELETE FROM unembedded WHERE block = ?", [block])
                self._database.execute("INSERT INTO embedding VALUES (?, ?)", [block, row])
                self._blocks.append(block)
                self._rows += row

    def remove(self, block: Block) -> None:
        self._database.execute("DELETE FROM unembedded WHERE block = ?", [block.id])
        if self._database.execute("DELETE FROM embedding WHERE block = ?", [block.id]).rowcount:
            width, row = len(self._rows) // len(self._blocks), self._blocks.index(block.id)
            del self._blocks[row], self._rows[row * width : (row + 1) * width]

    def scores(self, vector: Vector, most: int) -> dict[int, float]:
        import numpy as np

        query = self._unit(vector)
        if not self._blocks:
            return {}
        blocks = np.array(self._blocks)
        similarity = np.einsum("ij,j", np.frombuffer(self._rows, "<f4").reshape(len(blocks), -1), query)
        z = (similarity - similarity.mean()) / (similarity.std() or 1)
        best = np.argsort(-z)[:most]
        return dict(zip(blocks[best].tolist(), z[best].tolist(), strict=True))

    def _unit(self, vector: Vector) -> NDArray[Any]:
        import numpy as np

        values = np.asarray(vector, dtype=float)
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise BadInput("an embedding must be one row of finite numbers")
        if self._blocks and values.size != (width := len(self._rows) // len(self._blocks) // 4):
            raise BadInput(
                f"this memory's embeddings have {width} numbers, not {values.size}; keep to one model"
            )
        return np.asarray(values / (np.linalg.norm(values) or 1), "<f4")
