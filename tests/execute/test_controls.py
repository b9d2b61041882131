"""Each control changes one thing of a launch, and the execution says where it did."""

import struct

import numpy as np
import pytest

from ptxlint.core.errors import LimitError
from ptxlint.execute.binding import Device
from ptxlint.execute.controls import Controls, LoopExit, Source, Table, Watch
from tests.execute.support import linked

WORDS = Table(4, np.arange(100, 107, dtype=np.uint32).tobytes())
STORE_R = "mad.wide.u32 %o, %t, 4, %out; st.global.u32 [%o], %r;"


class Bench:
    """`body` has a sparse array in `%in`, 64 ordinary words in `%out`, and its thread in `%t`."""

    def __init__(self, body):
        self.linked = linked(
            ".version 8.8 .target sm_90 .address_size 64 .entry k(.param .u64 a, .param .u64 b) {"
            f"ld.param.u64 %in, [a]; ld.param.u64 %out, [b]; mov.u32 %t, %tid.x;\n{body}\n}}"
        )
        self.device = Device()
        self.module = self.device.load(self.linked)
        self.sparse, self.dense = self.device.reserve(1 << 37), self.device.upload(bytes(256))

    def site(self, opcode, which=0):
        return [number for number, site in enumerate(self.linked.program("k").sites) if site.opcode == opcode][which]

    def run(self, grid=(1, 1, 1), counted_blocks=1, **controls):
        parameters = [struct.pack("<Q", address) for address in (self.sparse, self.dense)]
        options = {"counted_blocks": counted_blocks, "most_steps": 10**6, "controls": Controls(**controls)}
        return self.module.launch("k", grid, (32, 1, 1), parameters, **options)

    @property
    def out(self):
        return np.frombuffer(self.device.read(self.dense, 256), np.uint32).tolist()


def test_sparse_memory_holds_its_table_round_and_round_however_far_apart_the_lanes_are():
    bench = Bench(f"mad.wide.u32 %p, %t, 0x40000000, %in; ld.global.u32 %r, [%p]; {STORE_R}")
    execution = bench.run(sources={bench.site("ld.global.u32"): [Source(WORDS, first_item=2)]})
    assert not execution.faults
    assert bench.out[:32] == [100 + (2 + (lane << 28)) % 7 for lane in range(32)]


def test_what_a_kernel_stores_in_sparse_memory_stays_until_the_device_is_rewound():
    bench = Bench(f"mad.wide.u32 %p, %t, 4096, %in; ld.global.u32 %r, [%p]; st.global.u8 [%p], 1; {STORE_R}")
    sources = {bench.site("ld.global.u32"): [Source(Table(4, struct.pack("<I", 0x500)))]}
    seen = []
    for rewinds in (False, False, True):
        if rewinds:
            bench.device.rewind()
        bench.run(sources=sources)
        seen.append(bench.out[5])
    assert seen == [0x500, 0x501, 0x500]


def test_a_race_in_sparse_memory_names_its_own_array_and_offset():
    bench = Bench("st.global.u32 [%in+1000000], %t;")
    (race,) = bench.run().faults
    assert (race.region.address, race.region.offset) == (bench.sparse, 1000000)


def test_touching_too_much_sparse_memory_stops_the_launch():
    bench = Bench("mad.wide.u32 %p, %t, 128, %in; L: st.global.u32 [%p], 1; add.s64 %p, %p, 4096; bra L;")
    execution = bench.run()
    assert (execution.ending, execution.reason) == ("stopped", "too much sparse memory was touched")


def test_only_the_chosen_blocks_run_and_the_last_is_counted():
    bench = Bench(
        "mov.u32 %b, %ctaid.y; setp.lt.u32 %q, %t, %b; @!%q ret; mad.wide.u32 %o, %b, 4, %out; st.global.u32 [%o], 1;"
    )
    execution = bench.run(grid=(2, 50, 1), blocks=[2 * 9, 2 * 4])
    assert [index for index, word in enumerate(bench.out) if word] == [4, 9]
    assert [count.lanes for count in execution.counts if count.site.opcode == "st.global.u32"] == [4]


def test_a_block_outside_the_grid_is_refused():
    with pytest.raises(LimitError, match="not in the grid"):
        Bench("ret;").run(blocks=[1])


def test_a_bound_counts_anew_for_each_lane_each_time_that_it_enters_the_loop():
    bench = Bench(
        "mov.u32 %r, 0; mov.u32 %i, 0; OUTER: mov.u32 %j, 0;"
        "INNER: add.u32 %r, %r, 1; add.u32 %j, %j, 1; setp.le.u32 %q, %j, %t; @%q bra INNER;"
        f"add.u32 %i, %i, 1; setp.lt.u32 %q, %i, 3; @%q bra OUTER; {STORE_R}"
    )
    inner, outer = bench.site("bra", 0), bench.site("bra", 1)
    execution = bench.run(loops=[[LoopExit(inner, False, 4)], [LoopExit(outer, False, 3)]])
    assert bench.out[:32] == [3 * min(lane + 1, 4) for lane in range(32)]
    assert execution.cuts == [bench.linked.program("k").sites[inner]]


def test_a_replaced_instruction_is_not_run_and_gives_its_table():
    bench = Bench(f"nonsense.u32 %r, %t; {STORE_R}")
    assert bench.run().ending == "unsupported"
    site = bench.site("nonsense.u32")
    assert bench.run(replaced=[site], sources={site: [Source(WORDS)]}).ending == "finished"
    assert set(bench.out[:32]) == set(range(100, 107))


def test_a_watch_keeps_the_first_operands_and_results():
    bench = Bench("mov.u32 %i, %t; L: add.u32 %i, %i, 10; setp.lt.u32 %q, %i, 500; @%q bra L;")
    probes = bench.run(watches={bench.site("add.u32"): Watch(runs=2)}).probes
    assert [[slot[3] for slot in probe.slots] for probe in probes] == [[13, 3, 10], [23, 13, 10]]
