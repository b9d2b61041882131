"""Answers the stand-in devices of a program's processes, and keeps what they tell.

Modules and kernels are known by keys that hold in every process, so a forked child goes on with its parent's.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from ptxlint.core.errors import InputError, describe_failure
from ptxlint.core.finding import Frame
from ptxlint.core.paths import shown_path
from ptxlint.core.settings import Settings
from ptxlint.inputs.content import decode
from ptxlint.inputs.program.cupy_kernels import compile_for_cupy
from ptxlint.inputs.program.launches import read_launch
from ptxlint.inputs.program.limits import Limits, read_configuration
from ptxlint.inputs.program.messages import Message, packed, unpacked
from ptxlint.inputs.program.modules import Description, LoadedKernel, LoadedModule, Piece, Text, ptx_of
from ptxlint.inputs.program.properties import attributes, machine_bytes, model_of
from ptxlint.inputs.program.real_gpu import has_gpu
from ptxlint.inputs.unit import Problem, Remark, Skip
from ptxlint.runtime.python.device import DeviceError, Status
from ptxlint.toolchain.options import DEFAULT_ARCH

_OK = [packed(Status.OK), b""]
_NO_LINES = (
    "has no line information, so its findings are placed in the PTX; "
    "build it with nvcc's `-lineinfo`, or configure CMake with `-DCMAKE_CUDA_FLAGS=-lineinfo`"
)
_Service = Callable[[Mapping[str, Any], Settings], Mapping[str, Any]]
_SERVICES: dict[str, _Service] = {"has-gpu": has_gpu, "cupy": compile_for_cupy}
"""What a front end in the program may ask for with `device.ask`."""


@dataclass
class Peer:
    """One process of the program."""

    pid: int
    running: LoadedKernel | None = None
    """The kernel of a long launch that is under way."""
    finished_blocks: int = 0
    blocks: int = 0

    @property
    def executable(self) -> str:
        """It is known only while the process waits for an answer. At any other time the process may have ended."""
        return os.readlink(f"/proc/{self.pid}/exe")


class Host:
    def __init__(self, settings: Settings, *, skip_launches: bool) -> None:
        self._settings = settings
        self._skip_launches = skip_launches
        self._model = model_of(settings.arch or DEFAULT_ARCH)
        self.defaults: Mapping[str, Any] = {}
        """What is known of every fatbin, as keys of a Description."""
        self.modules: dict[bytes, LoadedModule] = {}
        self._kernels: dict[bytes, LoadedKernel] = {}
        self.said: list[Problem | Remark | Skip] = []
        self.not_provided: set[str] = set()
        self.not_executed: dict[str, set[str]] = defaultdict(set)
        """The kernels' names, by whether their launches were "skipped" or "on-gpu"."""
        self.is_stopping = False

    def answer(self, peer: Peer, message: Message) -> Message | None:
        """None for a message that expects no answer."""
        match message:
            case [b"hello"]:
                return self._introduction()
            case [b"progress", key, blocks]:
                peer.running = self._kernels[key]
                peer.finished_blocks, peer.blocks = unpacked(blocks)
                return [b"stop" if self.is_stopping else b"go on"]
            case [b"idle"]:
                peer.running = None
            case [b"launch", key, how, *parts]:
                self._observe(self._kernels[key], how, parts)
            case [b"many-configurations", key, b"executed", most]:
                name = self._kernels[key].name
                message_text = f"the costs of `{name}` are measured in its first {int(most)} configurations"
                self.said.append(
                    Remark(f"{message_text} and in a sample of the rest; every launch is checked for bugs")
                )
            case [b"many-configurations", key, _, most]:
                self._left_out(key, f"past its first {int(most)} distinct launches")
            case [b"many-variants", key, most]:
                self._left_out(key, f"past the first {int(most)} of the launches that differ only in their scalars")
            case [b"no-room", size, live]:
                self.said.append(Problem(self._no_room(int(size), int(live))))
            case [b"not-provided", call]:
                self.not_provided.add(os.fsdecode(call))
            case [b"problem", text, path, line]:
                frame = Frame(os.fsdecode(path), int(line)) if path else None
                self.said.append(problem_at(frame, os.fsdecode(text)))
            case [b"remark", text]:
                self.said.append(Remark(os.fsdecode(text)))
            case _:
                return self._reply(peer, message)
        return None

    def _observe(self, kernel: LoadedKernel, how: bytes, parts: Message) -> None:
        try:
            kernel.observed.append(read_launch(kernel, how, parts))
        except Exception as error:
            self.said.append(Problem(f"a launch of `{kernel.name}` was not checked: {describe_failure(error)}"))
        if how in (b"skipped", b"on-gpu") and not kernel.piece.description.is_library:
            self.not_executed[how.decode()].add(kernel.name)

    def _reply(self, peer: Peer, question: Message) -> Message:
        """It starts with a Status and the words for a failure."""
        try:
            return [*_OK, *self._reply_or_fail(peer, question)]
        except DeviceError as error:
            return [packed(error.status), os.fsencode(str(error))]
        except Exception as error:
            self.said.append(Problem(describe_failure(error)))
            return [packed(Status.NO_CODE), os.fsencode(describe_failure(error))]

    def _reply_or_fail(self, peer: Peer, question: Message) -> Message:
        match question:
            case [b"load-ptx" | b"load-fatbins", *_]:
                key = hashlib.sha256(b"\0".join(question)).digest()
                if key not in self.modules:
                    self.modules[key] = self._load(question, peer.executable)
                return [key, self.modules[key].image]
            case [b"translate", key, entry]:
                if key + entry not in self._kernels:
                    self._kernels[key + entry] = self._translate(self.modules[key], entry.decode())
                kernel = self._kernels[key + entry]
                are_floats = (parameter.type.startswith("f") for parameter in kernel.function.parameters)
                return [key + entry, kernel.translated.code, packed(*are_floats)]
            case [b"ask", service, request]:
                return [json.dumps(_SERVICES[service.decode()](json.loads(request), self._settings)).encode()]
            case [b"may-launch", key, shared, numbers]:
                self._limits(key, shared).check_launch(read_configuration(unpacked(numbers)))
                return []
            case [b"opt-in", key, shared, numbers]:
                self._limits(key, shared).check_opt_in(*unpacked(numbers))
                return []
            case [b"attributes", key, shared, _]:
                return [packed(*self._limits(key, shared).attributes())]
            case [b"occupancy", key, shared, numbers]:
                return [packed(self._limits(key, shared).resident_blocks(*unpacked(numbers)))]
        raise InputError(f"{peer.executable} has the stand-in device of another version of ptxlint")

    def _introduction(self) -> Message:
        model = self._model
        parts = [model.name.encode(), packed(model.memory_bytes, machine_bytes(), self._skip_launches)]
        for number, name, value in attributes(model):
            parts += [name.encode(), packed(number, value)]
        return parts

    def _load(self, question: Message, executable: str) -> LoadedModule:
        verb, described, *contents = question
        fields = json.loads(described)
        if verb == b"load-ptx":
            description = msgspec.convert(fields, Description)
            return LoadedModule([Piece(Text(decode(content)), description, executable) for content in contents])
        description = msgspec.convert({**self.defaults, **fields}, Description)
        binary = description.shared_object or executable
        owner = shown_path(description.input or binary)
        texts = [ptx_of(content, self._model.capability, owner) for content in contents]
        pieces = [Piece(text, description, binary) for text in texts]
        if any(piece.module.kernels and not piece.module.files for piece in pieces):
            self.said.append(Remark(f"{owner} {_NO_LINES}"))
        return LoadedModule(pieces)

    def _translate(self, module: LoadedModule, entry: str) -> LoadedKernel:
        for piece in module.pieces:
            if (function := piece.module.functions.get(entry)) and function.is_kernel:
                module.kernels[entry] = LoadedKernel(module, piece, function, self._settings)
                return module.kernels[entry]
        piece = module.pieces[0]
        message = f"{shown_path(piece.input)}: its PTX has no kernel `{piece.shown_name(entry)}`"
        self.said.append(Problem(message))
        raise DeviceError(Status.NOT_FOUND, message)

    def _limits(self, key: bytes, shared: bytes) -> Limits:
        return Limits(self._kernels[key], self._model, *unpacked(shared))

    def _left_out(self, key: bytes, launches: str) -> None:
        kernel = self._kernels[key]
        reason = f"kernel `{kernel.name}` is not checked {launches}"
        self.said.append(kernel.part_skipped(reason, f"nothing is checked {launches}"))

    def _no_room(self, size: int, live: int) -> str:
        beside = f", with {_size_text(live)} in use," if live >> 20 else ""
        failed = f"an allocation of {_size_text(size)} of device memory{beside} failed"
        if size + live > self._model.memory_bytes:
            gpu = f"a GPU of sm_{self._model.capability} with {_size_text(self._model.memory_bytes)}"
            return f"{failed}, as it would on {gpu}; check its size"
        return f"{failed}, since this machine has {_size_text(machine_bytes())}; give the program a smaller input"


def problem_at(frame: Frame | None, message: str) -> Problem:
    return Problem(f"{shown_path(frame.path)}:{frame.line}: {message}", frame) if frame else Problem(message)


def _size_text(size: int) -> str:
    return f"{size / 2**30:,.1f} GB" if size >> 30 else f"{size / 2**20:,.1f} MB"
