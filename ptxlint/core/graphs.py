"""The depth-first order of a graph, which the analysis and the executor's translator both start from."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reverse_postorder(root: Node, edges: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Returns the nodes that `root` reaches. Every edge leads to a later one, unless it closes a cycle."""
    order, seen = [], {root}
    stack = [(root, iter(edges(root)))]
    while stack:
        node, pending = stack[-1]
        for following in pending:
            if following not in seen:
                seen.add(following)
                stack.append((following, iter(edges(following))))
                break
        else:
            order.append(node)
            stack.pop()
    return order[::-1]
