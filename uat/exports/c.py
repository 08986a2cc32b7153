"""A network as one C99 function, which needs only standard headers and allocates nothing."""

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
from uat.models.params import Sizes

_KEYWORDS = """
alignas alignof asm auto bool break case char const constexpr continue default do double else enum
extern false float for goto if inline int linux long main nullptr register restrict return short
signed sizeof static static_assert struct switch thread_local true typedef typeof typeof_unqual
union unix unsigned void volatile while
catch class delete explicit export friend mutable namespace new operator private protected public
std template this throw try typeid typename using virtual and or not xor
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
_MACROS_AND_TYPES = r"""
(FP|M|MATH|HUGE|FLT|L?DBL|DECIMAL)_\w+ [A-Z0-9_]+_(MAX|MIN|WIDTH|C) HUGE INFINITY MAXFLOAT NAN NULL
\w+_t
"""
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
    "leaky_relu": "z < 0.01# * z ? 0.01# * z : z",
    "prelu": "z < 0 ? a * z : z",
    "relu": "z < 0 ? 0 : z",
    "relu2": "z < 0 ? 0 : z * z",
    "selu": "1.0507009873554805# * (z > 0 ? z : 1.6732632423543772# * expm1#(z))",
    "sigmoid": "1 / (1 + exp#(z < -700 ? 700 : -z))",
    "sin": "sin#(z)",
    "snake": "z + sin#(a * z) * sin#(a * z) / a",
    "softplus": "(z < 0 ? 0 : z) + log1p#(exp#(-fabs#(z)))",
    "softsign": "z / (1 + fabs#(z))",
    "step": "z < 0 ? 0 : z >= 0 ? 1 : z",
    "swish": "z / (1 + exp#(z < -700 ? 700 : -z))",
    "tanh": "tanh#(z)",
}
_EACH = "for (int i = 0; i < {size}; i++)"
_ACTIVATE = """\
{each} {{
    const T z = {v}[i]{parameter};
    {v}[i] = {expression};
}}"""
# In float32, tanh and sigmoid have no calls and no branches, so that a compiler can vectorise them.
# Adding 1.5 * 2^23 rounds to a whole number, which then lies in the last bits. 127 is the bias of
# an exponent. log 2 is in two parts, and n times the first is exact.
_BY_EXPONENTIAL = """\
{{
    static const volatile float limit = {end};  // with a constant, GCC would not use min and max
    const float high = limit, low = -high;
    {each} {{
        const float z = high < {v}[i] ? high : {v}[i];
        {v}[i] = low > z ? low : z;
    }}
}}
{each} {{
    // exp(z) = 2^n exp(r), and exp(r) = (even + odd) / (even - odd) by Pade's approximant.
    const float z = {factor}{v}[i];
    union {{ float value; uint32_t bits; }} power = {{z * 1.442695f + 12583039.0f}};
    const float n = (float)(int32_t)(power.bits - 0x4B40007Fu);
    const float r = z - n * 0.693359375f + n * 2.1219444e-4f;
    const float even = 2 + r * r * 0.2f, odd = r + r * r * (r * 0.016666668f);
    power.bits <<= 23;
    const float {terms};
    {v}[i] = {expression};
}}"""
_INLINE = {
    "sigmoid": {
        "end": 80,
        "factor": "",
        "terms": "top = power.value * (even + odd)",
        "expression": "top / (top + (even - odd))",
    },
    "tanh": {
        "end": 10,
        "factor": "2 * ",
        "terms": "more = power.value + 1, less = power.value - 1",
        "expression": "(less * even + more * odd) / (more * even + less * odd)",
    },
}
_LANES = 4  # floats in the narrowest vector. At -O2, GCC vectorises only loops over whole vectors
_SOFTMAX = """\
{{
    T top = {v}[0], total = 0;
    {each} top = {v}[i] > top ? {v}[i] : top;
    {each} total += {v}[i] = exp#({v}[i] - top);
    {each} {v}[i] /= total;
}}"""
_DENSE = """\
for (int j = 0; j < {size}; j++) {{
    T sum = bias{layer}[j];
    {each} sum += kernel{layer}[i][j] * {v}[i];
    v{layer}[j] = sum;
}}"""
# For a layer whose inputs fill whole vectors, and whose outputs do not.
_DENSE_BY_LANES = """\
for (int j = 0; j < {size}; j++) {{
    T sums[4] = {{0}};
    for (int i = 0; i < {inputs}; i += 4)
        for (int k = 0; k < 4; k++) sums[k] += kernel{layer}[j][i + k] * {v}[i + k];
    v{layer}[j] = (sums[0] + sums[2]) + (sums[1] + sums[3]) + bias{layer}[j];
}}"""
_FILE = """\
{comment}

#include <float.h>
#include <math.h>
#include <stdint.h>

// This fails to compile where {kind} has fewer digits than the errors above assume.
typedef char {name}_needs_a_{bits}_bit_{kind}[{is_long_enough} ? 1 : -1];

#ifdef __cplusplus
extern "C"
#endif
{signature};

#if defined __GNUC__ && !defined __clang__ && !defined __OPTIMIZE_SIZE__
__attribute__((optimize("peel-loops")))  // so that the neurons stay in registers
#endif
{signature}
{{
{code}
}}
"""
_TYPES = {
    "float32": ("float", "f", "FLT_MANT_DIG >= 24"),
    "float64": ("double", "", "DBL_MANT_DIG >= 53 && sizeof(double) > sizeof(float)"),
}


def function_name(stem: str) -> str:
    """my-net gives my_net. Where C forbids or uses a name, 2d gives net_2d and sin net_sin."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)
    is_free = name[0].isalpha() and not re.fullmatch("|".join(_TAKEN), name)
    return name if is_free else f"net_{name}"


def is_inline(activation: str, dtype: str) -> bool:
    return dtype == "float32" and activation in _INLINE


def padded_sizes(sizes: Sizes, activation: str, dtype: str) -> Sizes:
    """Hidden layers fill whole vectors, if their activation can be vectorised."""
    is_padded = activation in ("relu", "leaky_relu") or is_inline(activation, dtype)
    return (sizes[0], *(size + -size % _LANES * is_padded for size in sizes[1:-1]), sizes[-1])


class _Body:
    """The function's statements. The values after `layer` layers are in the array v{layer}."""

    def __init__(self, network: MlpNetwork) -> None:
        self.layer, self.size = 0, network.inputs
        self.dtype = network.datasheet.dtype
        self.sizes = padded_sizes(network.sizes, network.activation, self.dtype)
        self.lines = [f"T v0[{self.size}];"]
        self.write("{each} v0[i] = x[i];")

    def write(self, template: str, **parts: object) -> None:
        each = _EACH.format(size=self.size)
        self.lines.append(template.format(each=each, v=f"v{self.layer}", **parts))

    def add(self, step: Step) -> None:
        match step:
            case Dense(kernel, bias):
                self._dense(kernel, bias)
            case Activate("softmax"):
                self.write(_SOFTMAX)
            case Activate(name) if is_inline(name, self.dtype):
                self.write(_BY_EXPONENTIAL, **_INLINE[name])
            case Activate(name, parameter):
                own = "" if parameter is None else f", a = own{self.layer}[i]"
                self.lines += [] if parameter is None else [_table(f"own{self.layer}", parameter)]
                self.write(_ACTIVATE, expression=_ELEMENTWISE[name], parameter=own)
            case Shift(addends):
                self._update("+=", f"shift{self.layer}", addends)
            case Scale(factors):
                self._update("*=", f"scale{self.layer}", factors)
            case OnColumns(function, columns):
                for column in columns:
                    self.write("{v}[{i}] = {function}#({v}[{i}]);", i=column, function=function)

    def _dense(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        """Copies of the last neuron fill a vector, and the next layer gives them no weight."""
        layer, spare = self.layer + 1, self.sizes[self.layer + 1] - len(bias)
        kernel = np.pad(kernel, ((0, self.size - len(kernel)), (0, 0)))
        kernel, bias = (
            np.pad(kernel, ((0, 0), (0, spare)), "edge"),
            np.pad(bias, (0, spare), "edge"),
        )
        by_lanes = len(bias) % _LANES and not self.size % _LANES
        tables = {"kernel": kernel.T if by_lanes else kernel, "bias": bias}
        self.lines += ["", *(_table(f"{name}{layer}", it) for name, it in tables.items())]
        self.lines.append(f"T v{layer}[{len(bias)}];")
        template = _DENSE_BY_LANES if by_lanes else _DENSE
        self.write(template, layer=layer, inputs=self.size, size=len(bias))
        self.layer, self.size = layer, len(bias)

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
    dtype, name, body = network.datasheet.dtype, function_name(stem), _Body(network)
    kind, suffix, is_long_enough = _TYPES[dtype]
    for step in steps(network):
        body.add(step)
    body.write("{each} y[i] = {v}[i];")
    return _FILE.format(
        # Only a backslash or a trigraph at its very end could carry a // comment past its line.
        comment=indent("\n".join(description(network)), "// "),
        name=name,
        kind=kind,
        bits=dtype[-2:],
        is_long_enough=is_long_enough,
        signature=f"void {name}(const {kind} *x, {kind} *y)",
        code=indent(re.sub(r"\bT\b", kind, "\n".join(body.lines)).replace("#", suffix), "    "),
    ).encode()


EXPORTER = Exporter({*_ELEMENTWISE, "linear", "softmax"}, _render)
