"""The name of a C function, from that of its file."""

import re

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


def function_name(stem: str) -> str:
    """my-net gives my_net. Where C forbids or uses a name, 2d gives net_2d and sin net_sin."""
    name = re.sub(r"\W", "_", stem, flags=re.ASCII)
    is_free = name[0].isalpha() and not re.fullmatch("|".join(_TAKEN), name)
    return name if is_free else f"net_{name}"
