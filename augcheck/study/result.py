"""What a study gives back to Python."""

import html
from dataclasses import dataclass, field
from pathlib import Path

from augcheck.report import analysis


@dataclass
class StudyResult:
    report: analysis.Report | None = None  # None after a dry run, or if no run finished
    page: Path | None = None
    models: dict[str, Path] = field(default_factory=dict)  # each task's recommended classifier
    failures: dict[str, str] = field(default_factory=dict)

    def _lines(self) -> list[str]:
        answers = self.report.answers if self.report else []
        lines = []
        for answer in answers:
            lines += [" ".join([answer.classifier, *answer.classifier_details])]
            lines += [" ".join([answer.headline, *answer.details]), *(" ".join(step).strip() for step in answer.steps)]
        lines += [f"Failed: {name}: {error}" for name, error in self.failures.items()]
        return [*lines, f"Report: {self.page}"] if self.page else lines or ["Nothing was run."]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())
