"""A network as one C99 function, which needs only math.h and allocates nothing."""

import re
from textwrap import fill, indent

import numpy as np

from uat.exports.steps import (
    Activate,
    Dense,
    Exporter,
    OnColumns,
    Scale,
    Shift,
    Step,
    description,
    steps,
)
from uat.models.network import MlpNetwork

_KEYWORDS = """
alignas alignof asm auto bool break case char const constexpr continue default do double else enum
extern false float for goto if inline int linux long main nullptr register restrict return short
signed sizeof static static_assert struct switch thread_local true typedef typeof typeof_unqual
union unix unsigned void volatile while
"""
# Those of math.h and complex.h, with what POSIX and C23 add. Each also comes with a type's suffix.
_MATHEMATICS = r"""
c?a?(sin|cos|tan)(h|pi)? atan2(pi)? sincos c?exp(2|10)?(m1)? c?log(2|10)?(p1|1p)? l?logb ilogb
c?pow(10|n|r)? [cr]?sqrt cbrt rootn compoundn hypot erfc? [lt]?gamma [jy][01n] [cf]?abs ceil floor
trunc l{0,2}(rint|round) roundeven nearbyint fmod drem remainder remquo modf frexp ldexp scalb(l?n)?
significand copysign nan next(after|toward|up|down) fdim fm(ax|in)(imum)?(_?mag)?(_num)? fma finite
fpclassify signbit signgam is(finite|inf|nan|normal|unordered|(less|greater)(equal)?|lessgreater)
carg cimag conj cproj creal math_errhandling
"""
# A compiler knows these without a header, or a program would call the network in their place.
_LIBRARY = r"""
abort alloca (c|m|re|aligned_)alloc posix_memalign free exit (l|ll|imax)abs l?div s?rand random
signal system time clock errno assert r?index ffsl{0,2} b(copy|cmp|zero) fork exec[lv][ep]?
f?(open|close|read|write) remove rename v?(f|s|sn)?(print|scan)f f?(put|get)(c|s|char)
mem(chr|cmp|cpy|move|set) to(lower|upper|ascii)
st[rp](n?(cat|(case)?cmp|cpy|len|dup)|r?chr|c?spn|str|pbrk|ftime) f?(put|write)(c|s|char)?_unlocked
isw?(alnum|alpha|ascii|blank|cntrl|x?digit|graph|lower|print|punct|space|upper)
"""
_MACROS_AND_TYPES = r"(FP|M|MATH|HUGE)_\w+ HUGE INFINITY MAXFLOAT NAN NULL \w+_t"
_TAKEN = [
    *f"{_KEYWORDS} {_LIBRARY} {_MACROS_AND_TYPES}".split(),
    *(rf"{name}([fl]|[fd]\d+x?)?(_r)?" for name in _MATHEMATICS.split()),
]

# In the code below, T stands for the type and # for the suffix of its functions and numbers.
# Each comparison lets a NaN through, as NumPy does.
_ELEMENTWISE = {
    "elu": "z > 0 ? z : expm1#(z)",
    "exponential": "exp#(z)",
    "gaussian": "exp#(-z * z)",
    "gelu": "z * (1 + erf#(z / 1.4142135623730951#)) / 2",
    "hard_sigmoid": "z < -2.5# ? 0 : z > 2.5# ? 1 : 0.2# * z + 0.5#",
    "leaky_relu": "z < 0 ? 0.01# * z : z",
    "relu": "z < 0 ? 0 : z",
    "relu2": "z < 0 ? 0 : z * z",
    "selu": "1.0507009873554805# * (z > 0 ? z : 1.6732632423543772# * expm1#(z))",
    "sigmoid": "1 / (1 + exp#(z < -700 ? 700 : -z))",
    "sin": "sin#(z)",
    "softplus": "(z < 0 ? 0 : z) + log1p#(exp#(-fabs#(z)))",
    "softsign": "z / (1 + fabs#(z))",
    "swish": "z / (1 + exp#(z < -700 ? 700 : -z))",
    "tanh": "tanh#(z)",
}
_EACH = "for (int i = 0; i < {size}; i++)"
_ACTIVATE = """\
{each} {{
    const T z = {v}[i];
    {v}[i] = {expression};
}}"""
_SOFTMAX = """\
{{
    T top = {v}[0], total = 0;
    {each} top = {v}[i] > top ? {v}[i] : top;
    {each} total += {v}[i] = exp#({v}[i] - top);
    {each} {v}[i] /= total;
}}"""
_DENSE = """\

{kernel}
{bias}
T {out}[{size}];
for (int j = 0; j < {size}; j++) {{
    T sum = 0;
    {each} sum += kernel{layer}[j][i] * {v}[i];
    {out}[j] = sum + bias{layer}[j];
}}"""


def function_name(stem: str) -> str:
    """my-net gives my_net. Where C forbids or uses a name, 2d gives net_2d and sin net_sin."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)
    is_free = name[0].isalpha() and not re.fullmatch("|".join(_TAKEN), name)
    return name if is_free else f"net_{name}"


class _Body:
    """The function's statements. The values after `layer` layers are in the array v{layer}."""

    def __init__(self, inputs: int) -> None:
        self.layer, self.size = 0, inputs
        self.lines = [f"T v0[{inputs}];"]
        self.write("{each} v0[i] = x[i];")

    def write(self, template: str, **parts: object) -> None:
        each = _EACH.format(size=self.size)
        self.lines.append(template.format(each=each, v=f"v{self.layer}", **parts))

    def add(self, step: Step) -> None:
        match step:
            case Dense(kernel, bias):
                layer, size = self.layer + 1, len(bias)
                tables = {"kernel": kernel.T, "bias": bias}
                parts = {name: _table(f"{name}{layer}", it) for name, it in tables.items()}
                self.write(_DENSE, layer=layer, size=size, out=f"v{layer}", **parts)
                self.layer, self.size = layer, size
            case Activate("softmax"):
                self.write(_SOFTMAX)
            case Activate(name):
                self.write(_ACTIVATE, expression=_ELEMENTWISE[name])
            case Shift(addends):
                self._update("+=", f"shift{self.layer}", addends)
            case Scale(factors):
                self._update("*=", f"scale{self.layer}", factors)
            case OnColumns(function, columns):
                for column in columns:
                    self.write("{v}[{i}] = {function}#({v}[{i}]);", i=column, function=function)

    def _update(self, operator: str, name: str, array: np.ndarray) -> None:
        self.lines.append(_table(name, array))
        self.write("{each} {v}[i] {operator} {name}[i];", operator=operator, name=name)


def _table(name: str, array: np.ndarray) -> str:
    def numbers(row: np.ndarray) -> str:
        return ", ".join(f"{number!s}#" for number in row)  # the fewest digits that are exact

    rows = [numbers(array)] if array.ndim == 1 else [f"{{{numbers(row)}}}," for row in array]
    lines = "\n".join(fill(row, 92, break_on_hyphens=False) for row in rows)
    shape = "".join(f"[{size}]" for size in array.shape)
    return f"static const T {name}{shape} = {{\n{indent(lines, '    ')}\n}};"


def _render(network: MlpNetwork, stem: str) -> bytes:
    kind, suffix = ("float", "f") if network.datasheet.dtype == "float32" else ("double", "")
    body = _Body(network.inputs)
    for step in steps(network):
        body.add(step)
    body.write("{each} y[i] = {v}[i];")
    code = re.sub(r"\bT\b", kind, "\n".join(body.lines)).replace("#", suffix)
    signature = f"void {function_name(stem)}(const {kind} *x, {kind} *y)"
    # Only a backslash or a trigraph at its very end could carry a // comment past its line.
    comment = indent("\n".join(description(network)), "// ")
    head = f"{comment}\n\n#include <math.h>\n\n{signature};\n\n{signature}"
    return f"{head}\n{{\n{indent(code, '    ')}\n}}\n".encode()


EXPORTER = Exporter({*_ELEMENTWISE, "linear", "softmax"}, _render)
