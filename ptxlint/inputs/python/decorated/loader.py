"""The kernels of one file -> Units, through the job of a package."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlint.core.finding import Frame
from ptxlint.core.language import Language
from ptxlint.core.offsets import NarrowOffset
from ptxlint.core.settings import Settings
from ptxlint.inputs.python.decorated.messages import Compiled, Entry, SeenOffset
from ptxlint.inputs.python.evaluate.source import Source
from ptxlint.inputs.python.worker.client import Site, as_call, as_launch, ask_for_sites, common_results
from ptxlint.inputs.python.worker.interpreter import choose_interpreter
from ptxlint.inputs.python.worker.process import Job
from ptxlint.inputs.unit import KernelHints, Loaded, Unit


class Package(NamedTuple):
    """Triton or Warp. The language's name is also that of the package's module, and of its front end's folder."""

    language: Language

    def load(self, source: Source, sites: Sequence[Site], settings: Settings) -> Iterator[Loaded]:
        name = self.language.value
        interpreter = choose_interpreter(settings, [name])
        job = Job(f"{name}.job", (), (Compiled,))
        messages = list(ask_for_sites(interpreter.path, job, source.path, sites, settings, {}))
        yield from (self._unit(source.path, each) for each in messages if isinstance(each, Compiled))
        yield from common_results(source.path, messages, settings)

    def _unit(self, input: str, compiled: Compiled) -> Unit:
        entries = [Entry(*each) for each in compiled.entries]
        alternatives = (
            Compiled(*build, compiled.library, compiled.fast_math_flag, compiled.ptxas, calls=compiled.calls)
            for build in compiled.alternatives
        )
        hints = {
            each.name: KernelHints(
                display_name=each.display_name,
                parameter_names=tuple(each.parameters),
                launches=tuple(map(as_launch, each.launches)),
                calls=tuple(map(as_call, compiled.calls)),
                assumes=tuple(each.assumes),
                narrow_offsets=tuple(map(_as_offset, each.narrow_offsets)),
            )
            for each in entries
        }
        return Unit(
            input,
            compiled.ptx,
            f"{input}[{entries[0].display_name if len(entries) == 1 else self.language.value}].ptx",
            self.language,
            hints,
            fast_math_flag=compiled.fast_math_flag,
            ptxas=compiled.ptxas if compiled.ptxas and os.path.isfile(compiled.ptxas) else None,
            alternatives=tuple(self._unit(input, alternative) for alternative in alternatives),
            settle_with=compiled.settle_with,
            library_folders=(compiled.library,),
        )


def _as_offset(seen: SeenOffset) -> NarrowOffset:
    """`seen` may have come through JSON as a plain tuple."""
    fields = SeenOffset(*seen)._asdict()
    fields.update({name: Frame(*fields[name]) for name in ("product", "taken_at", "launch") if fields[name]})
    return NarrowOffset(**fields)
