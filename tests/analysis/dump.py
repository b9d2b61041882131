"""A kernel's graph, SSA form and addresses as text, for tests and debugging."""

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
    if block.loop is not None:
        parts.append(" in ".join(f"loop {loop.header}" for loop in block.loops()))
    if block.is_irreducible:
        parts.append("irreducible")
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


def dump_address(addresses, address) -> str:
    """Such as `k_param_0 + 4*%tid.x + 8`."""

    def name(atom):
        return f"iterations({atom.loop.header})" if atom.value is None else repr(atom.value)

    terms = []
    for atoms, scale in address.terms:
        factors = sorted(name(addresses.atoms[atom]) for atom in atoms)
        terms.append("*".join(factors if scale == 1 else [str(scale), *factors]))
    terms.sort()
    if address.constant or not terms:
        terms.append(str(address.constant))
    return " + ".join(terms)
