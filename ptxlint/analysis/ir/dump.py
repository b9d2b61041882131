"""A kernel's graph and SSA form as text, for tests and debugging."""

from ptxlint.analysis.ir.code import Code
from ptxlint.analysis.ir.graph import Block, Graph
from ptxlint.analysis.ir.values import Value


def dump_graph(graph: Graph) -> str:
    """A line for each block, with its edges, its dominators and the loops around it."""
    return "\n".join(_describe(block) for block in graph.blocks)


def _describe(block: Block) -> str:
    parts = [f"{block} -> {' '.join(map(str, block.successors)) or 'end'}"]
    if block.dominator is not None:
        parts.append(f"dominator {block.dominator}")
    if block.post_dominator is not None and block.post_dominator.index >= 0:
        parts.append(f"post-dominator {block.post_dominator}")
    headers, loop = [], block.loop
    while loop is not None:
        headers.append(f"loop {loop.header}")
        loop = loop.parent
    parts += [" in ".join(headers)] * bool(headers) + ["irreducible"] * block.is_irreducible
    return ", ".join(parts)


def dump_values(code: Code) -> str:
    """Each block that computes or decides anything. Values are numbered in order."""
    names = {value: f"v{number}" for number, value in enumerate(code.ssa.values)}

    def name(value: Value) -> str:
        if value.op == "exit":
            return f"exit({name(value.args[0])})"
        return names.get(value) or (value.op if value.op in ("undefined", "unknown") else repr(value))

    def definition(value: Value) -> str:
        arguments = list(map(name, value.args))
        for position, offset in value.addresses:
            arguments[position] = f"[{arguments[position]}{f'{offset:+}' if offset else ''}]"
        operation = value.opcode.text if value.op == value.opcode.name else value.op
        detail = {"part": f" {value.number} of", "call": f" {value.name}"}.get(value.op, "")
        guard = "" if value.guard is None else f" if {name(value.guard)}"
        return f"  {names[value]} = {operation}{detail} {', '.join(arguments)}".rstrip() + guard

    lines = []
    for block in code.graph.blocks:
        if block.values or block.condition is not None:
            lines += [f"{block}:", *map(definition, block.values)]
        if block.condition is not None:
            lines.append(f"  if {name(block.condition)} {block.successors[0]} else {block.successors[1]}")
    return "\n".join(lines)
