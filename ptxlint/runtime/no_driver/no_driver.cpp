// A stand-in for the driver, in which every call fails. Its job is to say who called: the program itself, one of
// NVIDIA's libraries, or a copy of the CUDA runtime that was linked statically and so cannot be replaced.
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <string>
#include <vector>

#include "device.h"

namespace ptxlint::no_driver {
namespace {

constexpr int kNotSupported = 801;
constexpr int kUnchecked = 2;
constexpr std::array<std::string_view, 4> kLibraryPrefixes{"libcu", "libnv", "libnpp", "libnccl"};
// The text of an error, which every release of the runtime holds.
constexpr std::string_view kMarkOfTheRuntime = "CUDA driver version is insufficient";

struct Frame {
    void* address;
    std::string path;
    std::string symbol;
};

// The innermost first.
std::vector<Frame> callers() {
    std::array<void*, 64> addresses{};
    const int count = backtrace(addresses.data(), addresses.size());
    Dl_info self{};
    dladdr(&kMarkOfTheRuntime, &self);
    std::vector<Frame> frames;
    for (int index = 0; index < count; ++index) {
        Dl_info info{};
        if (dladdr(addresses[index], &info) != 0 && info.dli_fbase != self.dli_fbase) {
            frames.push_back({addresses[index], info.dli_fname, info.dli_sname == nullptr ? "" : info.dli_sname});
        }
    }
    return frames;
}

std::string file_name(const Frame& frame) { return frame.path.substr(frame.path.rfind('/') + 1); }

// The user's own library may be called `libcurves.so`, but its functions do not go by NVIDIA's pattern.
bool is_call_of_nvidias(const Frame& frame) {
    const std::string name = file_name(frame);
    const auto starts_name = [&](std::string_view prefix) { return name.rfind(prefix, 0) == 0; };
    return std::any_of(kLibraryPrefixes.begin(), kLibraryPrefixes.end(), starts_name) &&
           frame.symbol.rfind(name.substr(3, 4), 0) == 0;
}

// For `dl_iterate_phdr`: 0 for another object, then 1 if this one holds the runtime and -1 if not.
int search_for_runtime(dl_phdr_info* object, size_t /*size*/, void* caller) {
    std::vector<std::string_view> segments;
    for (int index = 0; index < object->dlpi_phnum; ++index) {
        const auto& header = object->dlpi_phdr[index];
        if (header.p_type == PT_LOAD && (header.p_flags & PF_R) != 0 && (header.p_flags & PF_W) == 0) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            segments.emplace_back(reinterpret_cast<const char*>(object->dlpi_addr + header.p_vaddr), header.p_filesz);
        }
    }
    const auto holds_caller = [&](std::string_view bytes) {
        return bytes.data() <= caller && caller < bytes.data() + bytes.size();
    };
    const auto holds_mark = [](std::string_view bytes) {
        return bytes.find(kMarkOfTheRuntime) != std::string_view::npos;
    };
    if (std::none_of(segments.begin(), segments.end(), holds_caller)) {
        return 0;
    }
    return std::any_of(segments.begin(), segments.end(), holds_mark) ? 1 : -1;
}

// A program that went on would compute with garbage, and might save it.
[[noreturn]] void stop_static_program(const std::string& path) {
    runtime::problem(path +
                     " is linked with the static CUDA runtime, which `ptxlint run` cannot replace; link it with " +
                     "nvcc's `-cudart shared`, or configure CMake with `-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared`");
    std::fflush(nullptr);
    _exit(kUnchecked);
}

int refuse(const std::string& call) {
    const std::vector<Frame> frames = callers();
    const auto outermost = std::find_if(frames.rbegin(), frames.rend(), is_call_of_nvidias);
    if (outermost != frames.rend()) {
        runtime::not_provided(outermost->symbol);
    } else if (!frames.empty() && dl_iterate_phdr(search_for_runtime, frames.front().address) > 0) {
        stop_static_program(frames.front().path);
    } else {
        runtime::not_provided(call);
    }
    return kNotSupported;
}

}  // namespace

extern "C" {

int cuGetErrorName(int error, const char** name) {
    *name = error == 0 ? "CUDA_SUCCESS" : "CUDA_ERROR_NOT_SUPPORTED";
    return 0;
}

int cuGetErrorString(int error, const char** text) {
    *text = error == 0 ? "no error" : "operation not supported";
    return 0;
}

int cuGetProcAddress_v2(const char* name, void** function) {
    *function = nullptr;
    return refuse(*name == '\0' ? "cuGetProcAddress" : name);
}

#define CALL(name) \
    int name() { return refuse(#name); }
#include "calls.inc"

}  // extern "C"

}  // namespace ptxlint::no_driver
