"""The protocol: each of the editor's messages, and all that is sent to it unasked."""

import asyncio
import contextlib
import os
import uuid
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from ptxlint.core.errors import describe_failure
from ptxlint.server.actions import Actions, doubt_of
from ptxlint.server.documents import Document
from ptxlint.server.lifecycle import Lifecycle
from ptxlint.server.results import Result
from ptxlint.server.schedule import Schedule
from ptxlint.server.view import View

_SECONDS_BEFORE_PROGRESS = 1


def serve(flags: Mapping[str, Any], stdin: BinaryIO, stdout: BinaryIO) -> int:
    """The exit status. A thread may still be reading `stdin`."""
    server = _Server(flags)
    with contextlib.closing(server.schedule.worker):
        server.start_io(stdin, stdout)
    return server.status


class _Server(LanguageServer):
    def __init__(self, flags: Mapping[str, Any]) -> None:
        # Whole texts, since pygls would count a form feed as the end of a line in applying a change.
        super().__init__("ptxlint", _version(), types.TextDocumentSyncKind.Full, protocol_cls=Lifecycle)
        self.status = 1
        self.schedule = Schedule(flags, self)
        self._published: dict[str, list[types.Diagnostic]] = {}
        self._unanswered: set[str] = set()
        """The documents that have had no diagnostics since they last changed."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._register()

    @cached_property
    def _view(self) -> View:
        return View(self.schedule, self.workspace.position_codec)

    @cached_property
    def _actions(self) -> Actions:
        return Actions(self.schedule, self._view, self.client_capabilities)

    def _register(self) -> None:
        @self.feature(types.INITIALIZED)
        def start(_: types.InitializedParams) -> None:
            self._keep(asyncio.create_task(self.schedule.run()))

        @self.feature(types.SHUTDOWN)
        def stop(_: None) -> None:
            self.status = 0
            for task in self._tasks:
                task.cancel()
            self.schedule.worker.stop()

        @self.feature(types.TEXT_DOCUMENT_DID_OPEN)
        def opened(params: types.DidOpenTextDocumentParams) -> None:
            if document := self._changed_document(params.text_document.uri, params.text_document.version):
                self.schedule.open(document)

        @self.feature(types.TEXT_DOCUMENT_DID_CHANGE)
        def changed(params: types.DidChangeTextDocumentParams) -> None:
            if document := self._changed_document(params.text_document.uri, params.text_document.version):
                self.schedule.edit(document)

        @self.feature(types.TEXT_DOCUMENT_DID_CLOSE)
        def closed(params: types.DidCloseTextDocumentParams) -> None:
            self._unanswered.discard(_real_path(params.text_document.uri))
            self.schedule.close(_real_path(params.text_document.uri))
            self._publish()

        @self.feature(types.TEXT_DOCUMENT_DID_SAVE)
        def saved(_: types.DidSaveTextDocumentParams) -> None:
            self.schedule.look_at_disk(retry=True)

        @self.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
        def touched(_: types.DidChangeWatchedFilesParams) -> None:
            self.schedule.look_at_disk()

        @self.feature(types.TEXT_DOCUMENT_HOVER)
        def hover(params: types.HoverParams) -> types.Hover | None:
            return self._view.hover(_real_path(params.text_document.uri), params.position)

        @self.feature(types.TEXT_DOCUMENT_INLAY_HINT)
        def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
            return self._view.inlay_hints(_real_path(params.text_document.uri), params.range)

        # pygls does not announce the resolving of actions by itself, and unannounced no editor asks for a fix's edit.
        quick_fixes = types.CodeActionOptions([types.CodeActionKind.QuickFix], resolve_provider=True)

        @self.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)
        async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
            if params.context.only and types.CodeActionKind.QuickFix not in params.context.only:
                return []
            return await self._actions.offer(_real_path(params.text_document.uri), params.range)

        @self.feature(types.CODE_ACTION_RESOLVE)
        async def resolve(action: types.CodeAction) -> types.CodeAction:
            with self._progress("checking the fix"):
                failure = await self._actions.resolve(action)
            if failure:
                self._show(types.MessageType.Warning, f"the fix was not applied: {failure.message}")
            elif doubt := doubt_of(action):
                self._show(types.MessageType.Info, f"the fix is {doubt}")
            return action

    def shutdown(self) -> None:
        """pygls would wait here for the thread that reads standard input, which a signal does not end."""

    def folders(self) -> list[str]:
        uris = [*(folder.uri for folder in self.workspace.folders.values()), self.workspace.root_uri]
        return [path for uri in uris if uri and (path := to_fs_path(uri))]

    def checking(self, path: str) -> contextlib.AbstractContextManager[None]:
        return self._progress(f"checking {os.path.basename(path)}")

    def checked(self, path: str, result: Result, earlier: Result) -> None:
        for notice in result.notices:
            if notice not in earlier.notices:
                self.window_log_message(types.LogMessageParams(types.MessageType.Info, notice))
        self._publish()
        workspace = self.client_capabilities.workspace
        if (
            (result.hints or earlier.hints or result.skipped or earlier.skipped)
            and workspace
            and workspace.inlay_hint
            and workspace.inlay_hint.refresh_support
        ):
            self.workspace_inlay_hint_refresh(None)

    def _changed_document(self, uri: str, version: int) -> Document | None:
        """None for what is not a file, such as an old revision or a notebook's cell."""
        if not (path := to_fs_path(uri)):
            return None
        self._unanswered.add(_real_path(uri))
        return Document(uri, path, version, self.workspace.get_text_document(uri).source)

    def _publish(self) -> None:
        """Sends each file's diagnostics if they have changed, or if they answer an edit."""
        items, documents = self._view.items(), self.schedule.documents
        paths = {self._view.uri(path): path for path in (*items, *documents)}
        for uri in self._published.keys() - paths.keys():
            if self._published.pop(uri):
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        for uri, path in paths.items():
            if self._is_waiting(path):
                continue
            diagnostics = [self._view.diagnostic(item) for item, _ in items.get(path, ())]
            if path in self._unanswered or diagnostics != self._published.get(uri):
                self._unanswered.discard(path)
                self._published[uri] = diagnostics
                version = documents[path].version if path in documents else None
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))

    def _is_waiting(self, path: str) -> bool:
        """A file with no kernel of its own has nothing fresh to show until one of its users has been checked."""
        pending, users = self.schedule.pending, self.schedule.users(path)
        return path in pending or bool(users and pending.issuperset(users) and not self.schedule.results[path].kernels)

    @contextlib.contextmanager
    def _progress(self, message: str) -> Iterator[None]:
        """Shown only if the work takes a while."""
        is_done = asyncio.Event()

        async def show() -> None:
            token = str(uuid.uuid4())
            await self.window_work_done_progress_create_async(types.WorkDoneProgressCreateParams(token))
            self.work_done_progress.begin(token, types.WorkDoneProgressBegin("ptxlint", message=message))
            await is_done.wait()
            self.work_done_progress.end(token, types.WorkDoneProgressEnd())

        def begin() -> None:
            if (window := self.client_capabilities.window) and window.work_done_progress:
                self._keep(asyncio.create_task(show()))

        timer = asyncio.get_running_loop().call_later(_SECONDS_BEFORE_PROGRESS, begin)
        try:
            yield
        finally:
            timer.cancel()
            is_done.set()

    def _keep(self, task: asyncio.Task[None]) -> None:
        def finished(_: object) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._show(types.MessageType.Error, describe_failure(error))

        self._tasks.add(task)
        task.add_done_callback(finished)

    def _show(self, kind: types.MessageType, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"ptxlint: {message}"))


def _real_path(uri: str) -> str:
    return os.path.realpath(path) if (path := to_fs_path(uri)) else ""


def _version() -> str:
    try:
        return version("ptxlint")
    except PackageNotFoundError:
        return "unknown"
