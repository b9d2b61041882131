"""The stand-in device: its memory, its refusals, and what it tells of its launches."""

from tests.run.device_programs import found, messages, run

OVERRUN = ("out-of-bounds", 2)


def test_a_clean_run_gives_results_and_names_the_kernels_that_it_never_launched(tmp_path):
    program = """
        print(sum(struct.unpack("100i", device.read(launch("clear", 100), 400))))
        print(device.properties().attributes["MULTIPROCESSOR_COUNT"], device.properties().numbers[75])
    """
    report = run(tmp_path, program, "--arch=sm_80")
    assert (report["exit_code"], report["printed"].split()) == (0, ["4950", "108", "8"])
    assert [kernel["name"] for kernel in report["kernels"]] == ["clear"]
    assert "kernel `spin` was never launched" in messages(report, "skipped")
    assert "`clear`" not in messages(report, "skipped")


def test_a_strided_copy_moves_only_its_elements(tmp_path):
    program = """
        source, target = launch("clear", 12), device.allocate(24, device.Placement.ZEROED)
        device.copy(target, source + 44, 4, (2, 3), (12, 4), (-24, -8))
        print(*struct.unpack("6i", device.read(target, 24)))
        try:
            device.copy(target, source, 4, (7,), (4,), (4,))
        except device.DeviceError as error:
            print(error.status.name)
    """
    assert run(tmp_path, program)["printed"].splitlines() == ["11 9 7 5 3 1", "INVALID_VALUE"]


def test_a_launch_is_refused_as_a_gpu_refuses_it(tmp_path):
    program = """
        print(status_of("clear", 64, blocks=0), status_of("clear", 64, threads=2048))
        print(status_of("bounded", 128, threads=128), status_of("bounded", 64))
        print(status_of("clear", 64, shared_bytes=60_000))
        MODULE.kernel("clear").opt_in_to_shared(60_000)
        print(status_of("clear", 64, shared_bytes=60_000), status_of("clear", 64, shared_bytes=60_001))
        most = 132 * MODULE.kernel("clear").resident_blocks(64)
        print(*(status_of("clear", 64, blocks=blocks, is_cooperative=True) for blocks in (most, most + 1)))
    """
    report = run(tmp_path, program)
    assert report["printed"].splitlines() == [
        "INVALID_CONFIGURATION INVALID_CONFIGURATION",
        "INVALID_VALUE OK",
        "INVALID_VALUE",
        "OK INVALID_VALUE",
        "OK COOPERATIVE_TOO_LARGE",
    ]
    assert {rule for rule, _ in found(report)} == {"launch-limit"}


def test_a_fault_is_reported_however_late_its_launch_comes(tmp_path):
    program = """
        for n in range(1, 301):
            launch("clear", n)
        launch("clear", 400, elements=399)
    """
    report = run(tmp_path, program, "--select=out-of-bounds")
    assert (found(report), report["errors"]) == ({OVERRUN}, [])
    assert "first 256 configurations" in messages(report, "notices")


def test_threads_forks_and_other_processes_share_one_report(tmp_path):
    program = """
        import threading
        threads = [threading.Thread(target=launch, args=("clear", 64)) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        if not os.fork():
            launch("clear", 64, elements=63)
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c", "import guest; guest.launch('bounded', 64)"], check=True)
    """
    report = run(tmp_path, program)
    assert (found(report), report["errors"]) == ({OVERRUN}, [])
    assert [kernel["name"] for kernel in report["kernels"]] == ["clear", "bounded"]


def test_what_leaves_work_unchecked_is_named_at_its_line(tmp_path):
    program = """
        print(status_of("exotic", 64), status_of("exotic", 5), status_of("give_up", 70))
        device.not_provided("cublasSgemm")
        try:
            device.allocate(1 << 50)
        except MemoryError:
            pass
    """
    report = run(tmp_path, program)
    assert (report["exit_code"], report["printed"].split()[:3]) == (2, ["OK", "UNSUPPORTED", "TRAPPED"])
    errors = messages(report)
    assert "kernels.cu:11: kernel `exotic` met what ptxlint cannot execute (`wgmma.fence.sync.aligned`)" in errors
    assert "kernels.cu:8: kernel `give_up` trapped in launch 1, in thread 6 of block 1" in errors
    assert "`cublasSgemm`, which `ptxlint run` does not provide" in errors
    assert "an allocation of 1,048,576.0 GB of device memory failed" in errors


def test_skipped_launches_are_checked_and_not_executed(tmp_path):
    report = run(tmp_path, 'launch("spin", 64)', "--skip-launches")
    assert (report["errors"], len(report["kernels"])) == ([], 1)
    assert "launches of `spin` were skipped" in messages(report, "notices")


def test_a_fault_in_a_linked_module_is_at_its_own_line(tmp_path):
    (tmp_path / "library.cu").write_text("__device__ void put() {\n    *(int*)0 = 1;\n}\n")
    program = """
        head = ".version 8.0\\n.target sm_90\\n.address_size 64\\n"
        caller = head + ".extern .func put();\\n.visible .entry k()\\n{\\ncall put, ();\\nret;\\n}\\n"
        callee = head + '.file 1 "library.cu"\\n.visible .func put()\\n{\\n.reg .b64 %a;\\n.loc 1 2 5\\n'
        callee += "mov.u64 %a, 0;\\nst.global.u32 [%a], 1;\\nret;\\n}\\n"
        device.Module([callee, caller], {"input": "kernels.cu"}).kernel("k").launch((1, 1, 1), (1, 1, 1), [])
    """
    (finding,) = run(tmp_path, program)["findings"]
    assert (finding["rule"], finding["path"], finding["line"]) == ("out-of-bounds", "library.cu", 2)
