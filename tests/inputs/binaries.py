"""Builds small binaries by hand, for the shapes and the damage that nvcc does not produce."""

import io
import struct
import zipfile

import lz4.block
import zstandard

PTX, CUBIN, LTO_IR, GROUP = 1, 2, 8, 0x100
RAW, LZ4, ZSTD = 0, 0x2000, 0x8000
EM_X86_64, EM_CUDA = 62, 190


def module(*kernels, arch=90):
    entries = "".join(f".visible .entry {name}()\n{{\nret;\n}}\n" for name in kernels)
    return f".version 8.0\n.target sm_{arch}\n.address_size 64\n{entries}".encode()


def _padded(data):
    return data + b"\0" * (-len(data) % 8)


def _header(kind, offset, size, *, compressed=0, options=0, arch=90, flags=0, unpacked=0):
    fields = (kind, 0x101, offset, size, compressed, options, 0, 8, arch, 0, 0, 0x11 | flags, 0, unpacked)
    return struct.pack("<HHIQIIHHIIIQQQ", *fields)


def entry(content, *, kind=PTX, arch=90, packing=RAW, options=b"", declared_size=None, tail=b""):
    content += b"\0" if kind == PTX else b""
    compress = {RAW: bytes, LZ4: lambda data: lz4.block.compress(data, store_size=False), ZSTD: zstandard.compress}
    payload = compress[packing](content)
    if options:
        tail = _padded(struct.pack("<II", 72, len(options)) + options + b"\0")
    sizes = {"compressed": len(payload), "unpacked": declared_size or len(content)} if packing else {}
    size = len(_padded(payload))
    header = _header(kind, 64 + len(tail), size, options=64 if tail else 0, arch=arch, flags=packing, **sizes)
    return header + tail + _padded(payload)


def group(modules_by_arch):
    table, stream = b"", b""
    for arch, text in modules_by_arch.items():
        table += _header(PTX, len(stream), len(_padded(text + b"\0")), arch=arch)
        stream += _padded(text + b"\0")
    tail = struct.pack("<II", len(modules_by_arch), 8 + len(table)) + table
    return entry(stream, kind=GROUP, arch=0, packing=ZSTD, tail=tail)


def container(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def elf(sections, machine=EM_X86_64):
    names = b"\0" + b"".join(name.encode() + b"\0" for name in [*sections, ".shstrtab"])
    body, table = b"", bytes(64)
    for name, content in {**sections, ".shstrtab": names}.items():
        kind = {".symtab": 2, ".strtab": 3, ".shstrtab": 3}.get(name, 1)
        name_offset = names.index(b"\0" + name.encode() + b"\0") + 1
        table += struct.pack("<IIQQQQIIQQ", name_offset, kind, 0, 0, 64 + len(body), len(content), 0, 0, 1, 0)
        body += _padded(content)
    count = len(sections) + 2
    fields = (1, machine, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, count, count - 1)
    return b"\x7fELF\2\1\1" + bytes(9) + struct.pack("<HHIQQQIHHHHHH", *fields) + body + table


def cubin(*kernels):
    names = b"\0" + b"".join(name.encode() + b"\0" for name in kernels)
    starts = [names.index(b"\0" + name.encode() + b"\0") + 1 for name in kernels]
    symbols = b"".join(struct.pack("<IBBHQQ", start, 0x12, 0x10, 1, 0, 0) for start in starts)
    return elf({".symtab": symbols, ".strtab": names}, EM_CUDA)


def host_object(*kernels, packing=ZSTD):
    return elf({".nv_fatbin": container(entry(module(*kernels), packing=packing))})


def ar(members):
    archive = b"!<arch>\n"
    for name, content in members.items():
        archive += f"{name + '/':<48}{len(content):<10}`\n".encode() + content + b"\n" * (len(content) % 2)
    return archive


def wheel(members, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return stream.getvalue()


def one_of_each():
    """Each holds the kernel `k` as PTX."""
    return {
        "raw.fatbin": container(entry(module("k"), options=b"-O1"), entry(cubin("k"), kind=CUBIN)),
        "group.fatbin": container(group({80: module("k", arch=80), 90: module("k")})),
        "lz4.o": host_object("k", packing=LZ4),
        "zstd.o": host_object("k", packing=ZSTD),
        "lineinfo.cubin": elf({".nv_debug_ptx_txt": module("k").replace(b"\n", b"\0")}, EM_CUDA),
        "string.so": elf({".rodata": b"usage\0// A banner\n" + module("k") + b"\0.version 1.2 .target %s\0"}),
        "bin2c.so": elf({".rodata": b"odd" + container(entry(module("k")))}),
        "windows.dll": b"MZ\x90\0" + bytes(60) + container(entry(module("k"), packing=LZ4)),
        "static.a": ar({"host.o": elf({".text": b"\xc3"}), "k.o": host_object("k")}),
        "text_members.a": ar({"k.o": module("k")}),
        "stored.whl": wheel({"lib/k.a": ar({"k.o": host_object("k")})}, zipfile.ZIP_STORED),
        "deflated.whl": wheel({"pkg/__init__.py": b"", "pkg/k.so": host_object("k")}),
    }
