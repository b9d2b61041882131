"""Code actions: a cause's fix, which is checked only when it is chosen, and its suppression."""

from collections.abc import Sequence
from functools import partial

from lsprotocol import types

from ptxlint.server.jobs import try_fix
from ptxlint.server.results import Replacement
from ptxlint.server.schedule import Schedule
from ptxlint.server.suppress import suppression
from ptxlint.server.view import View
from ptxlint.server.worker import Failure


def doubt_of(action: types.CodeAction) -> str | None:
    """Says why running a resolved fix did not confirm it."""
    return action.data.get("doubt") if action.data else None


class Actions:
    def __init__(self, schedule: Schedule, view: View, client: types.ClientCapabilities) -> None:
        self._schedule, self._view = schedule, view
        edits = client.workspace and client.workspace.workspace_edit
        self._has_versions = bool(edits and edits.document_changes)
        actions = client.text_document and client.text_document.code_action
        self._is_lazy = bool(actions and actions.resolve_support and "edit" in actions.resolve_support.properties)

    async def offer(self, path: str, within: types.Range) -> list[types.CodeAction]:
        """An editor that cannot ask for the edit later gets it checked now."""
        fixes, suppressions = [], {}
        for item, input in self._view.items().get(path, ()):
            if not (item.cause and within.start.line <= item.span.line <= within.end.line):
                continue
            action = partial(types.CodeAction, kind="quickfix", diagnostics=[self._view.diagnostic(item)])
            if item.fix_title:
                title = item.fix_title + ("" if item.is_fix_safe else " (unsafe: review the result)")
                data = {"input": input, "cause": item.cause, "safe": item.is_fix_safe}
                fixes.append(action(title, is_preferred=item.is_fix_safe, data=data))
            if comment := suppression(item.span, item.code):
                edit = self._edit([comment], {path: item.span.text})
                suppressions[comment] = action(f"Suppress {item.code} on this line", edit=edit)
        if not self._is_lazy:
            fixes = [fix for fix in fixes if await self.resolve(fix) is None]
            for fix in fixes:
                if doubt := doubt_of(fix):
                    fix.title += f" ({doubt})"
        return [*fixes, *suppressions.values()]

    async def resolve(self, action: types.CodeAction) -> Failure | None:
        """Gives a fix its edit, or says why not."""
        if action.edit or not action.data:
            return None
        job = self._schedule.job(action.data["input"])
        answer = await self._schedule.worker.run(partial(try_fix, job, action.data["cause"]))
        if isinstance(answer, Failure):
            return answer
        if not self._schedule.edited_since(job).isdisjoint(answer.texts):
            return Failure("the file was edited while the fix was being checked")
        if action.data.get("safe") and not answer.is_safe:
            return Failure("the code has changed, and the fix is no longer a safe one")
        if answer.doubt:
            action.data["doubt"] = f"not confirmed by a run: {answer.doubt}"
        action.edit = self._edit(answer.replacements, answer.texts)
        return None

    def _edit(self, replacements: Sequence[Replacement], texts: dict[str, str]) -> types.WorkspaceEdit:
        edits: dict[str, list[types.TextEdit]] = {}
        for path, start, end, text in replacements:
            place = types.Range(self._view.position(texts[path], *start), self._view.position(texts[path], *end))
            edits.setdefault(path, []).append(types.TextEdit(place, text))
        if not self._has_versions:
            return types.WorkspaceEdit(changes={self._view.uri(path): edits[path] for path in edits})
        return types.WorkspaceEdit(
            document_changes=[types.TextDocumentEdit(self._identifier(path), edits[path]) for path in edits]
        )

    def _identifier(self, path: str) -> types.OptionalVersionedTextDocumentIdentifier:
        document = self._schedule.documents.get(path)
        return types.OptionalVersionedTextDocumentIdentifier(
            self._view.uri(path), document.version if document else None
        )
