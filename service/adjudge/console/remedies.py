"""Messages name their remedy in the API's terms. Here it is put in those of the console's forms."""

import re

from adjudge.console.recipe_form import READINGS

_PHRASES = {
    "; send null if there is none.": "; leave it empty if there is none.",
    "Send a JSON number, or write the": "Write the",
    "Send a fraction": "Enter a fraction",
    "Send a table": "Upload a table",
    "Send CSV": "Upload CSV",
    "the option `header` to the header's line, or to `none`": "the header line, or 0 for none",
}
_POINTER_TO_THE_API = re.compile(
    r"(, or see|\. See|\.) (GET /api/v1/[\w/-]+( lists them)?|/docs)\.$"
)
_COLUMN_SETTING = re.compile(r"(?<=[Ss]et) columns\..+\.(?:type|format)( to '.+)")
_READING = re.compile(r"'(\w+)'")


def for_console(message: str) -> str:
    for said, instead in _PHRASES.items():
        message = message.replace(said, instead)
    message = _POINTER_TO_THE_API.sub(".", message)
    return _COLUMN_SETTING.sub(_as_choice, message)


def _as_choice(setting: re.Match[str]) -> str:
    choices = _READING.sub(lambda value: f"“{READINGS.get(value[1], value[1])}”", setting[1])
    return f" “Read as” in the training form{choices}"
