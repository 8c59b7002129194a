"""Lines of text as columns of cells, with the number of each line."""

import re

import polars as pl

from pathsure.readers.graphs.form import SPACES

_UNQUOTED = r'^"(.*)"$'


def lines_of(block: bytes, first_line: int = 1) -> pl.DataFrame:
    lines = pl.Series("text", [block.decode(errors="replace")]).str.split("\n").explode()
    return lines.to_frame().with_row_index("line").with_columns(pl.col("line").cast(pl.Int64) + first_line)


def cells_of(block: bytes, first_line: int, separator: str, width: int, bare_comments: bool) -> pl.DataFrame:
    """Columns "line", and "0" up to `width`, null where a cell is empty. Comments and empty rows are left out."""
    text, quoted = pl.col("text"), b'"' in block
    rows = lines_of(block, first_line).lazy()
    if b"#" in block or b"%" in block:
        # A name may begin with "# ", so such a line is a comment only if it does not split into cells.
        comment = text.str.contains(r"^\s*[#%]" if bare_comments else r"^\s*[#%]([\s#%]|$)")
        rows = rows.filter(~comment | (text.str.contains(" | ", literal=True) if separator == "|" else False))
    if separator == SPACES:
        pieces = text.str.extract_all(r'"[^"]*"|\S+' if quoted else r"\S+")
    elif quoted and separator != "|":
        mark = re.escape(separator).replace("\\\t", r"\t")
        pieces = (text + separator).str.extract_all(rf' *"(?:[^"]|"")*" *{mark}|[^{mark}]*{mark}')
    else:
        pieces = text.str.split(separator)

    def cell(at: int) -> pl.Expr:
        value = pl.col("cells").list.get(at, null_on_oob=True)
        if quoted:
            value = value.str.strip_suffix(separator).str.strip_chars()
            inner = value.str.extract(r'^"([^"]*)"$' if separator == "|" else _UNQUOTED)
            value = pl.coalesce(inner.str.replace_all('""', '"', literal=True), value)
        value = value.str.strip_chars()
        return pl.when(value != "").then(value).alias(str(at))

    columns = rows.select("line", cells=pieces).select("line", *map(cell, range(width)))
    return columns.filter(pl.any_horizontal(pl.exclude("line").is_not_null())).collect(engine="streaming")
