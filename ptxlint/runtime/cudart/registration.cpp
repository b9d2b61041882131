#include "registration.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

#include "json.h"

namespace ptxlint::cudart {
namespace {

// `__fatBinC_Wrapper_t`.
struct FatbinWrapper {
    static constexpr int kLinked = 2;
    int magic;
    int version;
    const char* fatbin;
    const char* const* parts;  // with -rdc, a null-terminated list of what was linked, which alone has the PTX
};

struct ManagedVariable {
    void** pointer;
    const char* name;
};

// One translation unit, or all those of one device link.
struct Binary {
    const FatbinWrapper* wrapper;
    runtime::Module* module = nullptr;
    std::vector<ManagedVariable> managed{};
    bool is_managed_bound = false;
    bool is_unregistered = false;
};

struct Symbol {
    Binary* binary;
    const char* name;
};

// It has its own lock, so that a program that never calls CUDA never makes the device.
struct Registry {
    std::recursive_mutex mutex;
    std::deque<Binary> binaries;
    std::unordered_map<const void*, Symbol> functions;
    std::unordered_map<const void*, Symbol> variables;
};

Registry& registry() { return lasting<Registry>(); }

// Several translation units may register one template's instance. The first stays, unless its library was closed.
void add(std::unordered_map<const void*, Symbol>& symbols, const void* on_host, Symbol symbol) {
    const std::lock_guard guard(registry().mutex);
    auto [entry, is_new] = symbols.emplace(on_host, symbol);
    if (!is_new && entry->second.binary->is_unregistered) {
        entry->second = symbol;
    }
}

Symbol find(const std::unordered_map<const void*, Symbol>& symbols, const void* on_host, Error if_unknown) {
    const std::lock_guard guard(registry().mutex);
    auto found = symbols.find(on_host);
    require(found != symbols.end(), if_unknown);
    return found->second;
}

std::string_view bytes_of(const char* fatbin) {
    struct {
        uint32_t magic;
        uint16_t version;
        uint16_t header_bytes;
        uint64_t body_bytes;
    } header{};
    std::memcpy(&header, fatbin, sizeof header);
    return {fatbin, header.header_bytes + header.body_bytes};
}

// It names the shared object that holds the binary, so that advice on building it names the right file.
std::string description_of(const Binary& binary) {
    Dl_info info{};
    link_map* object = nullptr;
    JsonWriter json;
    json.object([&] {
        if (dladdr1(binary.wrapper, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) != 0 &&
            *object->l_name != '\0') {
            json.field("shared_object", object->l_name);
        }
    });
    return json.text();
}

runtime::Module* module_of(Binary& binary) {
    if (binary.module == nullptr) {
        std::vector<std::string_view> fatbins;
        if (binary.wrapper->version == FatbinWrapper::kLinked) {
            for (const char* const* part = binary.wrapper->parts; *part != nullptr; ++part) {
                fatbins.push_back(bytes_of(*part));
            }
        } else {
            fatbins.push_back(bytes_of(binary.wrapper->fatbin));
        }
        binary.module = runtime::load_fatbins(fatbins, description_of(binary));
    }
    return binary.module;
}

Image::Variable variable_in(Binary& binary, const char* name) {
    Image::Variable variable;
    const runtime::Result result = runtime::find_variable(module_of(binary), name, variable);
    require(result.status != runtime::Status::kNotFound, Error::kInvalidSymbol);
    require_ok(result);
    return variable;
}

// The host reaches a `__managed__` variable through a pointer, and also names it by where that points.
void bind_managed(Binary& binary) {
    for (const ManagedVariable& managed : binary.managed) {
        *managed.pointer = pointer_to(variable_in(binary, managed.name).address);
        const std::lock_guard guard(registry().mutex);
        registry().variables[*managed.pointer] = {&binary, managed.name};
    }
    binary.is_managed_bound = true;
}

}  // namespace

Function function_of(const void* host_function) {
    require(host_function != nullptr, Error::kInvalidDeviceFunction);
    const Error if_unknown = kMajorVersion < 13 ? Error::kInvalidDeviceFunction : Error::kInvalidResourceHandle;
    const Symbol symbol = find(registry().functions, host_function, if_unknown);
    return {runtime::find_kernel(module_of(*symbol.binary), symbol.name), symbol.name};
}

const runtime::Layout& layout_of(const void* function) {
    const runtime::Layout* layout = nullptr;
    require_ok(runtime::layout_of(function_of(function).kernel, layout));
    return *layout;
}

Image::Variable variable_of(const void* host_variable) {
    const Symbol symbol = find(registry().variables, host_variable, Error::kInvalidSymbol);
    return variable_in(*symbol.binary, symbol.name);
}

void reset_variables() {
    runtime::reset_modules();
    const std::lock_guard guard(registry().mutex);
    for (Binary& binary : registry().binaries) {
        if (binary.is_managed_bound && !binary.is_unregistered) {
            bind_managed(binary);
        }
    }
}

Error error_of(runtime::Status status) {
    using runtime::Status;
    switch (status) {
        case Status::kOk:
            return Error::kSuccess;
        case Status::kInvalidConfiguration:
            return kMajorVersion < 13 ? Error::kInvalidConfiguration : Error::kInvalidValue;
        case Status::kInvalidValue:
            return Error::kInvalidValue;
        case Status::kOutOfResources:
            return Error::kLaunchOutOfResources;
        case Status::kCooperativeTooLarge:
            return Error::kCooperativeLaunchTooLarge;
        case Status::kNoCode:
            return Error::kNoKernelImageForDevice;
        case Status::kNotFound:
            return Error::kInvalidDeviceFunction;
        case Status::kTrapped:
            return Error::kLaunchFailure;
        case Status::kAssertFailed:
            return Error::kAssert;
        default:
            return Error::kNotSupported;
    }
}

void require_ok(const runtime::Result& result) {
    require(result.status == runtime::Status::kOk, error_of(result.status));
}

// The generated code passes more arguments to some of these than they need.
extern "C" {

void* __cudaRegisterFatBinary(const void* wrapper) {
    const std::lock_guard guard(registry().mutex);
    return &registry().binaries.emplace_back(Binary{static_cast<const FatbinWrapper*>(wrapper)});
}

void __cudaRegisterFatBinaryEnd(void* /*binary*/) {}

// Its symbols stay, since a static object's destructor may still launch a kernel.
void __cudaUnregisterFatBinary(void* binary) {
    const std::lock_guard guard(registry().mutex);
    static_cast<Binary*>(binary)->is_unregistered = true;
}

void __cudaRegisterFunction(void* binary, const void* host_function, const char* /*device_function*/,
                            const char* name) {
    add(registry().functions, host_function, {static_cast<Binary*>(binary), name});
}

void __cudaRegisterVar(void* binary, const void* host_variable, const char* /*device_variable*/, const char* name) {
    add(registry().variables, host_variable, {static_cast<Binary*>(binary), name});
}

void __cudaRegisterManagedVar(void* binary, void** pointer, const char* /*device_variable*/, const char* name) {
    static_cast<Binary*>(binary)->managed.push_back({pointer, name});
    add(registry().variables, static_cast<void*>(pointer), {static_cast<Binary*>(binary), name});
}

// Called before the host's first use of a `__managed__` variable.
char __cudaInitModule(void* handle) {
    Binary& binary = *static_cast<Binary*>(handle);
    return static_cast<char>(binary.is_managed_bound || query([&] { bind_managed(binary); }) == Error::kSuccess);
}

// A kernel's handle is the address of its host function.
Error __cudaGetKernel(const void** kernel, const void* host_function) {
    *kernel = host_function;
    return Error::kSuccess;
}

Error cudaGetKernel(const void** kernel, const void* host_function) {
    return query([&] {
        function_of(host_function);
        at(kernel) = host_function;
    });
}
ALIAS(cudaGetFuncBySymbol, cudaGetKernel);

}  // extern "C"

}  // namespace ptxlint::cudart
