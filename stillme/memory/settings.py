"""A memory's settings, and how its character budget is divided."""

from dataclasses import dataclass, fields

from stillme.errors import BadInput

LARGEST_BUDGET = 10**7

_RANGES = {"budget": (1000, LARGEST_BUDGET), "label": (0, 100), "max_children": (2, 1000), "hits": (1, 1000)}


@dataclass(frozen=True)
class MemorySettings:
    budget: int = 16_000
    """Characters for the assembly, the notebook and one recall together, labels included."""
    label: int = 24
    """Characters kept free around each passage and note, for the caller's own labels."""
    birth_heat: int = 100
    """The heat of a new node, and the maximum. Text with more heat stays verbatim longer."""
    heat_loss: int = 8
    """Heat lost each round."""
    recall_gain: int = 30
    """Heat gained by `warm`."""
    fold_under: int = 30
    """Text under this heat is summarised first, oldest first. After that, the lowest heat goes first."""
    max_children: int = 12
    """The most passages in one fold."""
    hits: int = 6
    """The most passages in one recall."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            least, most = _RANGES.get(field.name, (0, 10**6))
            if type(value) is not int or not least <= value <= most:
                allowed = f"a whole number from {least} to {most}"
                raise BadInput(f"the memory setting {field.name} must be {allowed}, not {value!r}")

    @property
    def notebook_budget(self) -> int:
        return self.budget // 10

    @property
    def recall_budget(self) -> int:
        return min(self.budget // 4, 200 + self.budget // 20)

    @property
    def assembly_budget(self) -> int:
        return self.budget - self.notebook_budget - self.recall_budget

    def size(self, text: str, speaker: str | None = None) -> int:
        """What a passage takes from its budget. A note takes the same, with its key as the speaker."""
        return len(text) + len(speaker or "") + self.label
