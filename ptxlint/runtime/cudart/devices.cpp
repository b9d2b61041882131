// The one device: choosing it, its limits and its flags.
#include <cstdio>
#include <cstring>

#include "graphs/capture.h"
#include "memory/allocations.h"
#include "registration.h"
#include "streams.h"

namespace ptxlint::cudart {
namespace {

// As `cudaLimit` numbers them.
enum Limit : unsigned { kStack, kPrintfBuffer, kHeap, kSyncDepth, kPendingLaunches, kL2Fetch, kPersistingL2, kLimits };

constexpr unsigned kMapsHost = 8;
constexpr int kDriverVersion = 13000;

struct Preferences {
    std::array<size_t, kLimits> limits{1024, size_t{1} << 20U, size_t{8} << 20U, 2, 2048, 64, 0};
    unsigned flags = kMapsHost;
    unsigned cache = 0;
} preferences;

std::string bus_id() {
    const runtime::Properties& gpu = runtime::properties();
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%04X:%02X:%02X.0", gpu.attribute("PCI_DOMAIN_ID"),
                  gpu.attribute("PCI_BUS_ID"), gpu.attribute("PCI_DEVICE_ID"));
    return text.data();
}

}  // namespace

extern "C" {

Error cudaGetDeviceCount(int* count) {
    return query([&] { at(count) = 1; });
}

Error cudaGetDevice(int* device) {
    return query([&] { at(device) = 0; });
}

Error cudaChooseDevice(int* device, const void* /*wanted*/) { return cudaGetDevice(device); }

Error cudaSetDevice(int device) {
    return query([&] { require_device(device); });
}

Error cudaSetValidDevices(const int* devices, int count) {
    return query([&] {
        for (int index = 0; index < count; ++index) {
            require_device((&at(devices))[index]);
        }
    });
}

Error cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) { return cudaSetDevice(device); }

Error cudaSetDeviceFlags(unsigned flags) {
    return query([&] { preferences.flags = flags | kMapsHost; });
}

Error cudaGetDeviceFlags(unsigned* flags) {
    return query([&] { at(flags) = preferences.flags; });
}

Error cudaDeviceSynchronize() {
    return call([] { refuse_during_any_capture(); });
}
ALIAS(cudaThreadSynchronize, cudaDeviceSynchronize);

Error cudaDeviceReset() {
    return query([] {
        set_sticky_error(Error::kSuccess);
        preferences = {};
        runtime::lock()->heap_bytes = preferences.limits[kHeap];
        free_everything();
        reset_variables();
    });
}
ALIAS(cudaThreadExit, cudaDeviceReset);

Error cudaDeviceSetLimit(unsigned limit, size_t value) {
    return call([&] {
        require(limit < kLimits, Error::kUnsupportedLimit);
        preferences.limits[limit] = value;
        if (limit == kHeap) {
            runtime::lock()->heap_bytes = value;
        }
    });
}
ALIAS(cudaThreadSetLimit, cudaDeviceSetLimit);

Error cudaDeviceGetLimit(size_t* value, unsigned limit) {
    return call([&] {
        require(limit < kLimits, Error::kUnsupportedLimit);
        at(value) = preferences.limits[limit];
    });
}
ALIAS(cudaThreadGetLimit, cudaDeviceGetLimit);

Error cudaDeviceSetCacheConfig(unsigned preference) {
    return call([&] { preferences.cache = preference; });
}
ALIAS(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig);

Error cudaDeviceGetCacheConfig(unsigned* preference) {
    return call([&] { at(preference) = preferences.cache; });
}
ALIAS(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig);

// No GPU since Kepler can change the width of its banks.
Error cudaDeviceSetSharedMemConfig(unsigned /*width*/) {
    return call([] {});
}

Error cudaDeviceGetSharedMemConfig(unsigned* width) {
    constexpr unsigned kFourBytes = 1;
    return call([&] { at(width) = kFourBytes; });
}

Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    return call([&] {
        set_if_wanted(least, kLeastPriority);
        set_if_wanted(greatest, kGreatestPriority);
    });
}

Error cudaDeviceGetPCIBusId(char* text, int size, int device) {
    return query([&] {
        require_device(device);
        require(text != nullptr && size > 0);
        std::snprintf(text, size, "%s", bus_id().c_str());
    });
}

Error cudaDeviceGetByPCIBusId(int* device, const char* text) {
    return query([&] {
        require(bus_id() == &at(text), Error::kInvalidDevice);
        at(device) = 0;
    });
}

// A device is not its own peer.
Error cudaDeviceCanAccessPeer(int* can_access, int device, int peer) {
    return query([&] {
        require_device(device);
        require_device(peer);
        at(can_access) = 0;
    });
}

Error cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
    return call([&] { fail(peer == 0 ? Error::kPeerAccessUnsupported : Error::kInvalidDevice); });
}

Error cudaDeviceDisablePeerAccess(int peer) {
    return call([&] { fail(peer == 0 ? Error::kPeerAccessNotEnabled : Error::kInvalidDevice); });
}

Error cudaDeviceGetP2PAttribute(int* /*value*/, unsigned /*attribute*/, int /*device*/, int /*peer*/) {
    return query([] { fail(Error::kInvalidDevice); });
}

Error cudaDriverGetVersion(int* version) {
    return query([&] { at(version) = kDriverVersion; });
}

Error cudaRuntimeGetVersion(int* version) {
    return query([&] { at(version) = kMajorVersion * 1000; });
}

// There is no cache to reset, and no profiler is attached.
Error cudaCtxResetPersistingL2Cache() {
    return call([] {});
}
ALIAS(cudaProfilerStart, cudaCtxResetPersistingL2Cache);
ALIAS(cudaProfilerStop, cudaCtxResetPersistingL2Cache);

}  // extern "C"

}  // namespace ptxlint::cudart
