"""No evidence, no approval: a record unlike any in training goes to a person."""

from typing import Any

from adjudge_models.errors import Notice

_CAUTIOUS = {"approve": "review", "diagnose": "refer"}


def withhold_doubtful(answers: list[dict[str, Any]], doubts: dict[int, Notice]) -> None:
    for row, doubt in doubts.items():
        answer = answers[row]
        if cautious := _CAUTIOUS.get(answer["decision"]):
            reason = {"column": doubt["field"], "text": doubt["message"], "impact": 0.0}
            answer.update(decision=cautious, reasons=[reason])
