"""An arm is one method under one strategy: one of the things that a study sets against its baseline."""

from dataclasses import dataclass

BASELINE, ONE_STEP, TWO_STEP = "baseline", "1-step", "2-step"
STRATEGIES = [ONE_STEP, TWO_STEP]  # those that use augmented rows
NO_METHOD = "none"
CONTROL = "copy"


@dataclass(frozen=True, order=True)
class Arm:
    strategy: str
    method: str  # with its settings, spelled as --method takes it
    variant: str = ""  # the flags that tell it from another arm of the same name in one results folder

    @property
    def method_label(self) -> str:
        return f"{self.method} [{self.variant}]" if self.variant else self.method

    @property
    def name(self) -> str:
        return BASELINE if self.strategy == BASELINE else f"{self.method_label} ({self.strategy})"

    @property
    def is_control(self) -> bool:
        return self.method == CONTROL


BASELINE_ARM = Arm(BASELINE, NO_METHOD)
