"""The listing behind `inspect`: each source line, the PTX that it became, and what is known of that."""

import os

from ptxlint.core.finding import Frame
from ptxlint.core.listing import Listing, Row
from ptxlint.core.sources import Sources
from ptxlint.report.style import Style

_CODE_COLUMNS = 52


def render_listing(listing: Listing, style: Style) -> str:
    sources = Sources([os.curdir, os.path.dirname(listing.input) or os.curdir])
    lines = [
        style.paint(f"kernel {listing.name}", "strong") + style.plain(f" in {listing.input}"),
        style.plain(f"  block {listing.block}"),
        style.plain(f"  {listing.resources}"),
        *([style.plain(f"  {listing.occupancy}")] if listing.occupancy else []),
    ]
    shown = None
    for row in listing.rows:
        if row.source is not None and row.source[:2] != shown:
            path, number = shown = row.source[:2]
            text = (sources.line(path, number) or "").strip()
            notebook = sources.notebook(path)
            cell, line = notebook.in_cell(number) if notebook else (0, number)
            frame = Frame(path, line, cell=cell)
            place = frame._replace(path=os.path.basename(path)).position
            lines.append(f"{style.paint(place, 'gutter')}  {style.code(text, sources.language_at(frame))}")
        lines.append(_row(row, style))
    return "\n".join(line.rstrip() for line in lines) + "\n\n"


def _row(row: Row, style: Style) -> str:
    line = f"{style.paint(f'{row.number:>8} |', 'faint')} {style.code(row.text, 'listing.ptx')}"
    if not row.remark:
        return line
    remark = style.paint(f"{row.remark} {style.lanes(row.lanes)}".rstrip(), "warning" if row.is_costly else "note")
    return f"{line}{' ' * (_CODE_COLUMNS - len(row.text))}  {remark}"
