"""The text after `key=`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from uat import UatError
from uat.cli.syntax import axis_values, swept_values
from uat.core.presets import literal

LIMIT = 10_000
small = st.integers(-5, 60)


@st.composite
def pieces(draw):
    """One way to write some whole numbers, and the numbers."""
    start, count, step = draw(small), draw(st.integers(1, 9)), draw(st.sampled_from([1, 2, 7, -3]))
    stop = start + count * step
    listed = draw(st.lists(small, min_size=2, max_size=4))
    commas = ",".join(map(str, listed))
    forms = [
        (f"{start}", [start]),
        (f"{start}..{start + count - 1}", list(range(start, start + count))),
        (f"range({start},{start + count})", list(range(start, start + count))),
        (f"range({count})", list(range(count))),
        (f"range(start={start}, stop={stop}, step={step})", list(range(start, stop, step))),
        (f"choice({commas})", listed),
        (f"choice({start}..{start + 1},0)", [start, start + 1, 0]),
        (f"sort({commas})", sorted(listed)),
        (f"shuffle(range({start},{stop},{step}))", list(range(start, stop, step))),
        (f"tag(fast,choice({commas}))", listed),
        (f"[{commas}]", listed),
    ]
    return draw(st.sampled_from(forms))


@given(st.lists(pieces(), min_size=1, max_size=4), st.sampled_from([",", ", "]), st.booleans())
def test_any_mixture_of_forms_gives_the_numbers_that_python_gives(mixture, comma, in_brackets):
    text = comma.join(text for text, _ in mixture)
    values = axis_values("seed", f"[{text}]" if in_brackets else text, LIMIT)
    assert values == [number for _, numbers in mixture for number in numbers]
    assert all(type(value) is int for value in values)


@given(st.text("0123456789.,-e[]() rangechoi*'\"\\${}:", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        assert len(axis_values("width", text, LIMIT)) <= LIMIT
    except UatError as error:
        assert "width" in str(error)


def test_a_range_of_rates_holds_the_numbers_that_one_would_type():
    assert axis_values("optimizer.lr", "range(0.1,0.4,0.1),1e-3", LIMIT) == [0.1, 0.2, 0.3, 0.001]


def test_glob_chooses_among_the_options():
    options = ["relu", "relu2", "tanh", "selu"]
    assert axis_values("activation", "glob(*elu*,exclude=s*),tanh", LIMIT, options) == options[:3]


@pytest.mark.parametrize(
    "text",
    [
        "1..1000000000000",
        "range(1,1000000000000)",
        "sort(range(1,1000000000000),reverse=true)",
        "shuffle(range(1,1000000000000))",
        "range(0,1,1e-12)",
        "choice(1,2..1000000000000)",
        "1..6000,6001..12000",
    ],
)
def test_a_huge_range_is_refused_without_being_expanded(text):
    with pytest.raises(UatError, match="the limit is 10,000"):
        axis_values("seed", text, LIMIT)


@pytest.mark.parametrize("text", ["5..1,7", "range(5,5)", "range(1,5,-1)", "range(1,5,0)", "1,,2"])
def test_a_part_without_values_is_not_dropped_in_silence(text):
    with pytest.raises(UatError, match=r"empty|never ends"):
        axis_values("width", text, LIMIT)


@pytest.mark.parametrize(
    ("key", "text", "values"),
    [
        ("target.expr", "max(x, 0) ^ 2", ["max(x, 0) ^ 2"]),
        ("target.expr", "where(x>=0,x,x==-1)", ["where(x>=0,x,x==-1)"]),
        ("target.expr", "'sin(x)'", ["sin(x)"]),
        ("target.expr", "sin(x),max(x,0)", ["sin(x)", "max(x,0)"]),
        ("target.expr", "choice(x,x^2)", ["x", "x^2"]),
        ("target.expr", "[sin(x), max(x,0)]", [["sin(x)", "max(x,0)"]]),
        ("target.expr", "[x,1],[x,2]", [["x", "1"], ["x", "2"]]),
        ("target.domain", "[[0,1],[-pi,sqrt(2)]]", [[[0, 1], ["-pi", "sqrt(2)"]]]),
        ("target.domain", "[0,1],[0,2^3]", [[0, 1], [0, "2^3"]]),
        ("target.region", "max(x,y)<=1 and x>0,x!=0", ["max(x,y)<=1 and x>0", "x!=0"]),
        ("target.domain", "{t:[4e3,1e8],r:[0,2*pi]}", [{"t": [4e3, 1e8], "r": [0, "2*pi"]}]),
        ("target.domain", "{θ: [0, sqrt(2)]}", [{"θ": [0, "sqrt(2)"]}]),
        ("target.params.y", "1..2,0.5", [1, 2, 0.5]),
        ("dataset.path", "~/Bob's Größen (1).csv", ["~/Bob's Größen (1).csv"]),
        (
            "dataset.path",
            "[old] a.csv,Bob's.csv,C:\\b.csv",
            ["[old] a.csv", "Bob's.csv", "C:\\b.csv"],
        ),
        ("dataset.x", "Weight, kg", ["Weight, kg"]),
        ("dataset.x", "1e3", ["1e3"]),
        ("dataset.x", "=1+1", ["=1+1"]),
        ("dataset.x", "[a] to [b]", ["[a] to [b]"]),
        ("dataset.x", '"[m]"', ["[m]"]),
        ("dataset.x", "[Height [m], 'a,b (c', T (°C)]", [["Height [m]", "a,b (c", "T (°C)"]]),
        ("dataset.y", "a,b", ["a", "b"]),
        ("out", "runs/lr=0.1,[a]", ["runs/lr=0.1,[a]"]),
        ("out", "null", [None]),
        ("depth", "1..3", [1, 2, 3]),
        ("layers", "[2,width],[width,2]", [[2, "width"], ["width", 2]]),
    ],
)
def test_values_need_no_second_layer_of_quotes(key, text, values):
    assert swept_values(key, text, LIMIT) == values


def test_a_comma_in_the_name_of_a_file_is_not_a_sweep(tmp_path):
    (tmp_path / "a,b.csv").touch()
    assert swept_values("dataset.path", "a,b.csv", LIMIT) == ["a,b.csv"]


@given(st.lists(st.sampled_from(["${", "}", "\\", "$", "oc.env:HOME", "'", "?"])).map("".join))
def test_text_is_never_interpolated(text):
    config = OmegaConf.create({"x": literal(text), "y": literal([text])})
    assert OmegaConf.to_container(config, resolve=True) == {"x": text, "y": [text]}
