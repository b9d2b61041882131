"""Kernels in PTX, for programs that use the stand-in device with no front end. The lines are those of `kernels.cu`."""

import os
import struct

from _ptxlint.runtime.python import device

SOURCE = os.path.abspath("kernels.cu")
BODIES = {
    "clear": "setp.lt.s32 %p, %i, %n; @%p st.global.u32 [%at], %i;",
    "spin": "st.global.u32 [%at], %i;\nAGAIN: add.u32 %i, %i, 2; setp.ne.u32 %p, %i, 0xffffffff; bra AGAIN;",
    "give_up": "setp.eq.u32 %p, %i, %n; @%p trap;",
    "exotic": "setp.eq.u32 %p, %i, %n; @%p wgmma.fence.sync.aligned;",
    "bounded": "",
}
KERNEL = """
.visible .entry {name}(.param .u64 a, .param .u32 n) {directive}
{{
.reg .pred %p; .reg .b32 %r<3>, %i, %n; .reg .b64 %a, %at;
.loc 1 {line} 0
ld.param.u64 %a, [a]; cvta.to.global.u64 %a, %a; ld.param.u32 %n, [n];
mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x; mad.lo.s32 %i, %r0, %r1, %r2;
mul.wide.s32 %at, %i, 4; add.s64 %at, %a, %at;
.loc 1 {body_line} 5
{body}
ret;
}}
"""
TEXT = f'.version 8.0\n.target sm_90a\n.address_size 64\n.file 1 "{SOURCE}"\n'
for number, (name, body) in enumerate(BODIES.items()):
    directive = ".maxntid 64" if name == "bounded" else ""
    TEXT += KERNEL.format(name=name, directive=directive, line=3 * number + 1, body_line=3 * number + 2, body=body)
MODULE = device.Module([TEXT], {"input": SOURCE})


def launch(name, n, *, elements=None, blocks=None, threads=64, **more):
    """Gives the array's address."""
    array = device.allocate(4 * (n if elements is None else elements))
    grid = (-(-n // threads) if blocks is None else blocks, 1, 1)
    MODULE.kernel(name).launch(grid, (threads, 1, 1), [struct.pack("Q", array), struct.pack("i", n)], **more)
    return array


def status_of(*arguments, **keywords):
    try:
        launch(*arguments, **keywords)
    except device.DeviceError as error:
        return error.status.name
    return "OK"
