"""The words for each flag: what it means, and what to change where it decides a comparison."""

from collections.abc import Mapping
from typing import NamedTuple


class Flag(NamedTuple):
    short: str  # follows a count, in a table's cell
    meaning: str  # follows a count, in a sentence
    advice: str = ""


_RAISE = "raise max_new_tokens"
_TRANSLATOR = "change the translator or its template"
_PROMPT = "change the prompt or the model"
_READING = "ask for a marked answer, or set answer_pattern"

# In the order of the columns of numbers.csv.
FLAGS = {
    "missing_translation": Flag(
        "lacked a translation", "lacked a translation, which was left out of the prompt"
    ),
    "empty_translation": Flag("empty translation", "got an empty translation"),
    "cut_translation": Flag(
        "translation cut", "used a translation that was cut short", "raise translating.max_new_tokens"
    ),
    "unknown_to_translator": Flag(
        "unknown to translator", "held characters that their translator does not know"
    ),
    "flawed_examples": Flag("flawed examples", "had an example with a flawed translation"),
    "among_examples": Flag(
        "among examples", "also stand among their own examples", "set examples_in_test to remove"
    ),
    "overlong": Flag("overlong", "were beyond the model's context", "use fewer shots or a longer context"),
    "unknown_characters": Flag("unknown characters", "held characters that the tokeniser does not know"),
    "hit_token_limit": Flag("cut", "reached the limit of new tokens", _RAISE),
    "empty_output": Flag("empty", "got an empty output", _PROMPT),
    "unread": Flag("unread", "held no answer that could be read", _READING),
    "reasoning": Flag("reasoned", "began with reasoning, which is not scored"),
    "unfinished_reasoning": Flag(
        "unfinished reasoning", "never ended their reasoning", f"{_RAISE}, or set thinking to false"
    ),
    "chatter": Flag("chatter", "came with a preamble, a label or a note"),
    "run_on": Flag("ran on", "ran on into a made-up example"),
    "scored_verbatim": Flag(
        "scored verbatim",
        "were scored with chatter or a stock phrase in them",
        "set parser to lenient, or ask for the text alone",
    ),
    "refused": Flag("refused", "were refused", _PROMPT),
    "filtered": Flag("filtered", "were stopped by a service's filter", "use a service without that filter"),
    "untranslated": Flag("untranslated", "only copied their source"),
    "chatty_translation": Flag(
        "chatter in translation", "had a translation with a preamble, a label or a note"
    ),
    "copied_translation": Flag("translation copied", "had a translation that only copied its source"),
    "refused_translation": Flag("translation refused", "had a translation that was refused", _TRANSLATOR),
    "leaked_answer": Flag("leaked", "had a translation that gave an answer away", _TRANSLATOR),
    "lost_option": Flag("lost an option", "had a translation that lost an option", _TRANSLATOR),
    "reordered_options": Flag("reordered", "had a translation that reordered the options", _TRANSLATOR),
    "other_language": Flag(
        "other language", "were answered from a translation", "ask for the answer in the item's own language"
    ),
    "other_snapshot": Flag(
        "other snapshot",
        "were answered by another snapshot of the model",
        "name one snapshot in the model's path, or change its revision to ask again",
    ),
    "other_units": Flag(
        "other units",
        "were scored by words where the item's own language counts characters, or the reverse",
        "use a translator, whose answers are translated back",
    ),
}


def counted(flags: Mapping[str, int], in_short: bool = False) -> str:
    """Such as `3 cut, 1 refused`."""
    return ", ".join(
        f"{flags[name]:,} {flag.short if in_short else flag.meaning}"
        for name, flag in FLAGS.items()
        if flags.get(name)
    )


def manner_text(manner: Mapping[str, tuple[int, int]]) -> str:
    """What two runs differ in, and what to change."""
    differences = ", ".join(
        f"{FLAGS[flag].short} {own:,} against {other:,}" for flag, (own, other) in manner.items()
    )
    # An answer that was cut or refused is also unread, and that cause is the one to mend.
    causes = [flag for flag in manner if flag not in ("unread", "empty_output")] or manner
    return f"{differences}; {'; '.join(dict.fromkeys(FLAGS[flag].advice for flag in causes))}"
