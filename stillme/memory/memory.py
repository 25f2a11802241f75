"""The `Memory` class: changes, which can be replayed, and queries, which change nothing."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Self

from stillme.core.text import clean, clip
from stillme.errors import BadInput
from stillme.memory import shape
from stillme.memory.atoms import atoms, packed
from stillme.memory.keywords import Keywords
from stillme.memory.recall import SEEDS_PER_HIT, excerpts, rank, verbatim_ids
from stillme.memory.records import Block, Fold, Node, Passage, passages
from stillme.memory.settings import MemorySettings
from stillme.memory.tree import Tree, prepare
from stillme.memory.vectors import Nearness, VectorIndex

if TYPE_CHECKING:
    from stillme.memory.vectors import Vector

LONGEST_SPEAKER = 100


class Memory:
    """One memory file, or ":memory:". It has one writer, and one thread at a time."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: MemorySettings = MemorySettings(),  # noqa: B008
        *,
        embedder: str | None = None,
    ) -> None:
        """`embedder` names the model that the vectors come from. The file then refuses any other's."""
        self.settings = settings
        self._embedder = embedder
        self._holds_deleted_text = False
        with ExitStack() as unless_opened:
            try:
                self._database = sqlite3.connect(path, check_same_thread=False)
                unless_opened.callback(self.close)
                prepare(self._database)
                self._load()
                size = self._notebook_size(self.notebook())
            except sqlite3.Error as error:
                raise BadInput(f"cannot open the memory {os.fspath(path)}: {error}") from error
            if size > settings.notebook_budget:
                raise BadInput(f"the notebook in {os.fspath(path)} needs a budget of at least {10 * size}")
            unless_opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def round(self) -> int:
        """The round in progress, from 1."""
        self._follow_file()
        return self._tree.state.round

    # Changes. Each is one transaction.

    def batch(self) -> AbstractContextManager[None]:
        """Make the changes in a `with` block one transaction, which is faster."""
        return self._change()

    def append(self, text: str, speaker: str, key: str | None = None) -> int:
        """Add an entry and return its id. An entry that had the same `key` is deleted."""
        if len(speaker) > LONGEST_SPEAKER:
            raise BadInput(f"a speaker's name may have {LONGEST_SPEAKER} characters, not {len(speaker)}")
        with self._change():
            state = self._tree.state
            edited = key is not None and self._remove(key)
            state.entries += 1
            blocks = [self._tree.add_verbatim(run, clean(speaker)) for run in packed(atoms(clean(text)))]
            for block in blocks:
                self._index(block)
            if blocks and key is not None:
                self._database.execute(
                    "INSERT INTO keyed VALUES (?, ?, ?)", [clean(key), blocks[0].id, blocks[-1].id]
                )
            self._shown += blocks
            if (
                edited
                or not self._whole
                or shape.size(self._shown, self.settings) > self.settings.assembly_budget
            ):
                self._fit()
        return state.entries

    def delete(self, key: str) -> None:
        """Forget the entry with this key, if there is one, and every summary made from it."""
        with self._change():
            if self._remove(key):
                self._fit()

    def tick(self) -> None:
        """End the round."""
        with self._change():
            self._tree.state.round += 1

    def warm(self, ids: Iterable[int]) -> None:
        """Raise the heat of these nodes, as after a recall. Deleted nodes are skipped."""
        with self._change():
            self._tree.warm(ids)

    def note(self, key: str, text: str) -> bool:
        """Write a note, or remove it if `text` is blank. Return False if it does not fit."""
        key, text = clean(key), clean(text)
        if (
            text.strip()
            and self._notebook_size(self.notebook() | {key: text}) > self.settings.notebook_budget
        ):
            return False
        with self._change():
            if self.notebook().get(key, text) != text:
                self._holds_deleted_text = True
            if text.strip():
                self._database.execute(
                    "INSERT INTO note VALUES (?1, ?2) ON CONFLICT DO UPDATE SET text = ?2", [key, text]
                )
            else:
                self._database.execute("DELETE FROM note WHERE key = ?", [key])
        return True

    def add_summary(self, source_ids: Iterable[int], text: str) -> bool:
        """Store `text` as the summary of the sources. Return False if it is blank or they have changed."""
        text = clean(text).strip()
        sources = self._tree.top_run(source_ids)
        limit = shape.summary_limit(sources, self.settings)
        if not text or limit < 1:
            return False
        with self._change():
            self._index(self._tree.add_summary(sources, clip(text, limit)))
            self._fit()
        return True

    def add_embeddings(self, vectors: Mapping[str, Vector]) -> None:
        """Store vectors for the texts from `wanted_embeddings`. Texts no longer needed are skipped."""
        with self._change():
            self._vectors.add(vectors)

    # Queries.

    def wanted_summaries(self) -> list[Fold]:
        """The folds to summarise now. They do not overlap, so they can be written concurrently."""
        self._follow_file()
        if self._whole and not shape.nearly_full(self._shown, self.settings):
            return []
        runs = shape.plan(self._tree.top(), self._shown, self._tree.heat, self.settings)
        return [Fold(tuple(passages(run)), shape.summary_limit(run, self.settings)) for run in runs]

    def wanted_embeddings(self) -> list[str]:
        """The texts that have no vector yet."""
        return self._vectors.wanted()

    def assemble(self) -> list[Passage]:
        """The top of the tree in time order, within `settings.assembly_budget`."""
        self._follow_file()
        return passages(self._shown)

    def recall(
        self, query: str, vector: Vector | None = None, limit: int | None = None, skip_shown: bool = False
    ) -> list[Passage]:
        """The passages relevant to `query`, best first: at most `settings.hits`, within the recall budget.

        `vector` is the query's embedding. A `limit` replaces both bounds. `skip_shown` leaves out what
        `assemble` shows.
        """
        if limit is not None and limit < 1:
            return []
        with self._transaction("BEGIN"):  # Its many reads share one lock and see one state of the file.
            if skip_shown and self._whole and not any(block.height for block in self._shown):
                return []
            most = limit or self.settings.hits
            skipped = self._shown if skip_shown else []
            matches = self._keywords.search(clean(query), self._tree.state.blocks, verbatim_ids(skipped))
            nearness = (
                Nearness()
                if vector is None
                else self._vectors.nearness(vector, len(skipped) + SEEDS_PER_HIT * most)
            )
            ranked = rank(self._tree, matches, nearness, skipped, most)
            if limit:
                return [block.passage(self._tree.path(block)) for block in ranked]
            return excerpts(self._tree, ranked, matches, self.settings)

    def notebook(self) -> dict[str, str]:
        """The notes, oldest key first, within `settings.notebook_budget`."""
        return dict(self._database.execute("SELECT key, text FROM note ORDER BY rowid"))

    def nodes(self) -> list[Node]:
        """The whole tree in time order, each summary before its sources."""
        self._follow_file()
        return self._tree.nodes()

    def _load(self) -> None:
        self._loaded = self._file_version()
        self._tree = Tree(self._database, self.settings)
        self._keywords = Keywords(self._database)
        self._vectors = VectorIndex(self._database, self._embedder)
        self._fit()

    def _follow_file(self) -> None:
        """Catch up with another connection's changes, so that what it deleted is not shown here."""
        if self._file_version() != self._loaded:
            self._load()

    def _file_version(self) -> int:
        """A number that changes when another connection writes."""
        return int(self._database.execute("PRAGMA data_version").fetchone()[0])

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        if self._database.in_transaction:  # That of a batch.
            yield
            return
        with self._database:
            self._database.execute(begin)
            self._follow_file()
            yield

    @contextmanager
    def _change(self) -> Iterator[None]:
        try:
            with self._transaction("BEGIN IMMEDIATE"):
                yield
                self._tree.save_state()
        except BaseException:
            self._load()  # The file was rolled back; reload the cached state.
            raise
        if self._holds_deleted_text and not self._database.in_transaction:
            self._rewrite_file()

    def _rewrite_file(self) -> None:
        """`secure_delete` is not enough: it misses the copies that SQLite leaves when it moves a row."""
        self._database.execute("VACUUM")
        busy, *_ = self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        self._holds_deleted_text = bool(busy)  # A reader was in the way, so the next change tries again.

    def _index(self, block: Block) -> None:
        self._keywords.add(block)
        self._vectors.want(block)

    def _remove(self, key: str) -> bool:
        spans = self._database.execute("DELETE FROM keyed WHERE key = ? RETURNING first, last", [clean(key)])
        gone = [block for span in spans.fetchall() for block in self._tree.remove(*span)]
        for block in gone:
            self._keywords.remove(block)
            self._vectors.remove(block)
        if gone:
            self._keywords.purge()
            self._holds_deleted_text = True
            self._tree.state.horizon = 0  # The room that was freed may go to text that was hidden.
        return bool(gone)

    def _fit(self) -> None:
        """Work out what is shown. If the top level is over budget, hide old text by moving the horizon."""
        settings, budget = self.settings, self.settings.assembly_budget
        summaries = shape.fitting(self._tree.top_summaries(), budget // 2, settings)
        candidates = shape.fitting(self._tree.top_verbatim(), 2 * budget, settings)
        verbatim = shape.shed(candidates, summaries, settings)
        if len(verbatim) < len(candidates):
            self._tree.state.horizon = verbatim[-1].first
        summaries = shape.fitting(summaries, budget - shape.size(verbatim, settings), settings)
        self._shown = sorted(summaries + verbatim, key=lambda block: block.first)
        self._whole = not self._tree.top_is_longer_than(len(self._shown))

    def _notebook_size(self, notes: Mapping[str, str]) -> int:
        return sum(self.settings.size(text, key) for key, text in notes.items())
