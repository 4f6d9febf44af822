"""What every case is given."""

import dataclasses
from pathlib import Path
from typing import Any, TypeVar

Value = TypeVar("Value")


@dataclasses.dataclass(frozen=True)
class Bench:
    folder: Path  # Scratch space, which holds an export of each config.
    configs: tuple[str, ...]
    about: dict[str, Any]  # From `ours.prepare`.
    small: bool
    rain800: Path | None

    @property
    def on_cpu(self) -> bool:
        return self.about["platform"] == "cpu"

    def pick(self, full: Value, small: Value) -> Value:
        return small if self.small else full

    def share_of_ceiling(self, config: str, pixels: int, seconds: float, dtype: str) -> str:
        rate = self.about["operations"][config] * pixels / seconds
        return f"{rate / self.about['ceilings'][dtype]:.0%} of the {dtype} ceiling"
