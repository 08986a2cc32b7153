"""Paper does not scroll, so a wide table is printed in blocks of columns."""

from uat.analysis.tables import Table

# In letters.
LONG_CELL = 24  # a longer one may wrap
_WRAPPED, _PADDING, _PAGE = 15, 3, 96  # the last fit across A4, even if all are digits


def paper_blocks(table: Table) -> list[list[int]]:
    """The columns of each block. All begin with the one or two that name the rows."""
    cells = table.cells
    widths = [
        _PADDING + max([0, *map(len, name.split()), *(_letters(row[i]) for row in cells)])
        for i, name in enumerate(table.header)
    ]
    names = [0] if len({row[0] for row in cells}) == len(cells) else [0, 1]
    blocks = [names[: len(widths)]]
    for column in range(len(names), len(widths)):
        if blocks[-1] != names and sum(widths[i] for i in (*blocks[-1], column)) > _PAGE:
            blocks.append([*names])
        blocks[-1].append(column)
    return blocks


def _letters(cell: str) -> int:
    return _WRAPPED if len(cell) > LONG_CELL else len(cell)
