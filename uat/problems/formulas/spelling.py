"""A formula as people write it: its sums, its spellings and its inputs' names."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from keyword import iskeyword
from typing import Any, NamedTuple
from unicodedata import normalize

from uat.core.checks import UatError
from uat.problems.formulas.vocabulary import FUNCTIONS, SYNONYMS
from uat.problems.settings import MAX_COLUMNS

_SERIES_SIGNS = {"sum": " + ", "prod": " * "}
# A digit may come before either, as in 2sum(3xi, d).
_OPENING = re.compile(r"(?<![^\W\d])(sum|prod) *\(")
_INPUT = re.compile(r"(?<![^\W\d])xi\b")
_TERM_AND_COUNT = re.compile(r"(.*), *(\w+) *", re.DOTALL)

# Stands where a product's sign was left out, so that the tree shows which those are.
UNWRITTEN_TIMES = "@"
# The one keyword of Python that is a usual name in a formula.
LAMBDA, ESCAPED_LAMBDA = "lambda", "_lambda_"

# ^ is replaced in the text, since as Python's operator it would bind more loosely than +.
_SIGNS = str.maketrans(
    {"^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "÷": "/", "√": " sqrt"}
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("×·⋅∗", "*")
)
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MODULE = re.compile(
    r"\b(?:(?:np|numpy|jnp|jax|[Mm]ath|torch|tf|sp|scipy|special|sympy|nn|functional)\.)+"
)
_ELEMENTWISE = re.compile(r"\.(?=[*/])")
_LEFT_SIDE = re.compile(r"([^\W\d]\w*) ?(?:\(([\w, ]*)\))? ?=(?!=)")
_TOKEN = re.compile(
    r"(?P<space> ?)(?:(?P<number>(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][+-]?\d+)?(?:j\b)?)"
    r"|(?P<name>π|[^\W\dπ][^\Wπ]*)|.)"
)

Names = tuple[str, ...]

_ARGUMENT = r"_?(?:\d+|\d*(?:[^\W\d]|theta|phi|pi\w?)\d*)"
_RUN_TOGETHER = re.compile(rf"\w?({'|'.join(FUNCTIONS)}){_ARGUMENT}|[xyz]{{2,}}|pi[xyzt]?", re.I)


def written_out(text: str, params: Mapping[str, float], longest: int) -> tuple[str, set[str]]:
    """sum(xi^2, 2) becomes ((x1^2) + (x2^2)). Also gives the `params` that were counts.

    A text that is already over the `longest` is left as it is, for its reader to refuse.
    """
    if len(text) > longest:
        return text, set()
    pieces, counts = [], set()
    while (opening := _OPENING.search(text)) and (end := _closing(text, opening.end())):
        parts = _TERM_AND_COUNT.fullmatch(text[opening.end() : end])
        count = params.get(parts[2], parts[2]) if parts else ""
        is_count = str(count) in map(str, range(1, MAX_COLUMNS + 1))
        if not (parts and is_count) or _OPENING.search(parts[1]):
            raise UatError(
                f"{text[opening.start() : end + 1]:.60} is not a {opening[1]} over inputs. Write "
                f"{opening[1]}(xi^2, d), with no sum or prod inside, and d from 1 to {MAX_COLUMNS}."
            )
        terms = (f"({_INPUT.sub(f'x{i + 1}', parts[1])})" for i in range(int(count)))
        pieces += [text[: opening.start()], f"({_SERIES_SIGNS[opening[1]].join(terms)})"]
        counts |= {parts[2]} & params.keys()
        text = text[end + 1 :]
    return "".join([*pieces, text]), counts


def _closing(text: str, start: int) -> int | None:
    depth = 1
    for index in range(start, len(text)):
        depth += (text[index] == "(") - (text[index] == ")")
        if not depth:
            return index
    return None


class Spelled(NamedTuple):
    source: str
    names: set[str]  # all that the right-hand side uses, other than by calling them
    result: str  # the f of `f(u, v) = ...`, or empty
    arguments: tuple[str, ...]  # its u and v


def plain_name(text: str) -> str:
    """As Python reads a name, in which x₁ is x1, and the two Unicode µ are one."""
    return normalize("NFKC", text)


def respell(text: str, values: Collection[str], params: Mapping[str, float]) -> Spelled:
    """`values` are names known to stand for numbers. `params` are replaced by theirs."""
    text = plain_name(_SUPERSCRIPT.sub(r"**(\g<0>) ", text)).translate(_SIGNS)
    text = _ELEMENTWISE.sub("", _MODULE.sub("", " ".join(text.split())))
    left = _LEFT_SIDE.match(text)
    tokens = list(_TOKEN.finditer(text[left.end() if left else 0 :].strip()))
    words = [token[0].lstrip() for token in tokens] + [""] * 3
    names = {t["name"] for i, t in enumerate(tokens) if t["name"] and words[i + 1] != "("}
    values = {*values, *params, *(names - FUNCTIONS.keys())}

    pieces, follows_value = [], False
    for index, token in enumerate(tokens):
        word, is_name = words[index], bool(token["name"])
        is_name &= word == LAMBDA or not iskeyword(word)
        is_value = is_name and word in values
        if is_name and words[index + 1] == "(":  # x(1-x) is a product, and x(1) could be an index
            is_value &= word not in FUNCTIONS and words[index + 3] != ")"
            word = word if is_value else SYNONYMS.get(word, word)
        times = UNWRITTEN_TIMES * (follows_value and (is_name or word == "("))
        follows_value = is_value or bool(token["number"]) or word == ")"
        if is_value:
            names.add(word)
            word = f"({params[word]!r})" if word in params else word
        pieces += [token["space"], times, ESCAPED_LAMBDA if word == LAMBDA else word]
    arguments = tuple(re.findall(r"\w+", left[2] or "")) if left else ()
    return Spelled("".join(pieces), names, left[1] if left else "", arguments)


def function_advice(name: str) -> str:
    """What to call in place of an unknown function. A namesake elsewhere may be another one."""
    match get_close_matches(name.lower(), FUNCTIONS, n=1):
        case []:
            return f"Use {', '.join(FUNCTIONS)}"
        case ["log"]:
            return "Write log10 for base 10, as Excel's LOG is, or ln for base e"
        case ["atan2"]:
            return "The nearest is atan2(y, x), and Excel's ATAN2 takes x first"
        case close:
            return f"The nearest is {close[0]}"


def syntax_advice(source: str) -> str:
    """What to type in place of a `source` that Python cannot parse."""
    if re.search(r"[\\{$]", source):
        return r"LaTeX is not read: write \frac{1}{x} as 1/x, \sin x as sin(x), e^{-x} as exp(-x)"
    if source.count("(") != source.count(")"):
        return f"It has {source.count('(')} opening and {source.count(')')} closing parentheses"
    if re.search(r"(?<![<>=!])=(?!=)", source):
        return "Give only the right-hand side, and compare with =="
    if re.search(rf"{ESCAPED_LAMBDA}.*:|->|~|;", source):
        return "Give only the expression, as x^2 for lambda x: x^2"
    if re.search(r"&&|\|\||\?", source):
        return "Write conditions with and, or and where(x > 0, 1, 0)"
    if "|" in source:
        return "Write |x| as abs(x)"
    if re.search(r"!(?!=)", source):
        return "Write x! as gamma(x+1)"
    return "Write products as 2*x*(x+1), powers as x^2 and functions as sin(x)"


def _numbered(stem: str, first: int) -> Names:
    return tuple(f"{stem}{first + i}" for i in range(MAX_COLUMNS))


LETTERS, NUMBERED = ("x", "y", "z"), _numbered("x", 1)
_OTHER_SERIES = (
    ("X", "Y", "Z"),
    *(_numbered(stem, first) for stem in ("x", "x_", "X", "X_") for first in (1, 0)),
)


def input_names(inputs: int) -> Names:
    return (LETTERS if inputs <= len(LETTERS) else NUMBERED)[:inputs]


def series_of(variables: Collection[str]) -> Names | None:
    """The names, in their order, that these are among. None if their order is not evident."""
    lone = [tuple(variables)] * (len(variables) == 1)
    series = (LETTERS, NUMBERED, *lone, *_OTHER_SERIES)
    return next((names for names in series if set(variables) <= set(names)), None)


def slip_in(name: str) -> str | None:
    """What to write, if `name` is more likely a slip than an input: sinx, xy, Pi."""
    if name.lower() in ("inf", "nan"):
        return "a finite number"
    if not (match := _RUN_TOGETHER.fullmatch(name)):
        return None
    return f"{match[1].lower()}(x), with its parentheses" if match[1] else "x*y or pi*x, with its *"


def lost_power(variables: Collection[str]) -> str | None:
    """A question, if a name is more likely a power that lost its ^ on being pasted: x2 without
    x1, or beside x."""
    for name in sorted(variables):
        stem, number = name[0], name[1:]
        is_numbered = stem not in variables and any(stem + first in variables for first in "01")
        if number.isdecimal() and number.lstrip("0") not in ("", "1") and not is_numbered:
            return (
                f"uses {name:.30}: is {stem}^{number:.30} meant? If so, write the ^. If it is an "
                f"input, name each input, as in target.domain={{{name:.30}:[0,1]}}"
            )
    return None


def checked_names(key: str, given: Collection[Any]) -> Names:
    names = tuple(plain_name(str(name)) for name in given)
    for name in names:
        if not name.isidentifier() or names.count(name) > 1:
            raise UatError(
                f"{key} has the name {name!r:.40}: give distinct names, such as Re or v0."
            )
    return names
