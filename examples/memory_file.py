"""Keep a source file in memory: read it, edit it, read it again, and never see the old text.

python examples/memory_file.py
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from stillme.memory import Fold, Memory, MemorySettings


def summarise(fold: Fold) -> str:
    """Call your model here. This stand-in quotes its first source, as a model might."""
    return f"It began with: {fold.sources[0].text}"


def read(memory: Memory, file: Path) -> None:
    """The key makes this reading replace the one before."""
    memory.append(file.read_text(encoding="utf-8"), speaker=file.name, key=str(file))


def work(memory: Memory, rounds: int) -> None:
    """Enough other talk that the file folds into a summary."""
    for _ in range(rounds):
        memory.append(f"Step {memory.round} of the migration went through without a hitch.", speaker="Ada")
        for fold in memory.wanted_summaries():
            memory.add_summary(fold.ids, summarise(fold))
        memory.tick()


def show(memory: Memory, title: str) -> None:
    print(f"# {title}")
    for view, passages in (("context", memory.assemble()), ("recall", memory.recall("timeout"))):
        for passage in passages:
            if "TIMEOUT" in passage.text:
                print(f"{view}, {passage.speaker or 'summary'}: {passage.text.strip()}")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(Path(folder, "memory.sqlite"), MemorySettings(budget=4000)) as memory,
    ):
        file = Path(folder, "config.py")
        file.write_text("TIMEOUT = 30\n", encoding="utf-8")
        read(memory, file)
        work(memory, rounds=40)
        show(memory, "Forty rounds after the first reading")

        file.write_text("TIMEOUT = 75\n", encoding="utf-8")
        read(memory, file)
        show(memory, "Just after the second")
        work(memory, rounds=40)
        show(memory, "Forty rounds later")


if __name__ == "__main__":
    main()
