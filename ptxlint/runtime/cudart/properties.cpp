// The properties of the GPU that `--arch` names, one by one and as a `cudaDeviceProp`.
#include <cstring>

#include "calls.h"

namespace ptxlint::cudart {
namespace {

// What stands before the members that are also attributes.
struct Identity {
    std::array<char, 256> name;
    std::array<char, 16> uuid;
    std::array<char, 8> luid;
    unsigned luid_mask;
    size_t memory_bytes;
};

enum Type : uint8_t { kInt, kSize, kIntBefore13 };

struct Member {
    Type type;
    std::array<uint8_t, 3> attributes;  // one `cudaDeviceAttr` for each element
};

// In their order. Those that follow are features that this device lacks, and so are zero.
constexpr Member kMembers[] = {
    {kSize, {8}},  // sharedMemPerBlock
    {kInt, {12}},  // regsPerBlock
    {kInt, {10}},  // warpSize
    {kSize, {11}},  // memPitch
    {kInt, {1}},  // maxThreadsPerBlock
    {kInt, {2, 3, 4}},  // maxThreadsDim
    {kInt, {5, 6, 7}},  // maxGridSize
    {kIntBefore13, {13}},  // clockRate
    {kSize, {9}},  // totalConstMem
    {kInt, {75}},  // major
    {kInt, {76}},  // minor
    {kSize, {14}},  // textureAlignment
    {kSize, {51}},  // texturePitchAlignment
    {kIntBefore13, {15}},  // deviceOverlap
    {kInt, {16}},  // multiProcessorCount
    {kIntBefore13, {17}},  // kernelExecTimeoutEnabled
    {kInt, {18}},  // integrated
    {kInt, {19}},  // canMapHostMemory
    {kIntBefore13, {20}},  // computeMode
    {kInt, {21}},  // maxTexture1D
    {kInt, {77}},  // maxTexture1DMipmap
    {kIntBefore13, {69}},  // maxTexture1DLinear
    {kInt, {22, 23}},  // maxTexture2D
    {kInt, {73, 74}},  // maxTexture2DMipmap
    {kInt, {70, 71, 72}},  // maxTexture2DLinear
    {kInt, {45, 46}},  // maxTexture2DGather
    {kInt, {24, 25, 26}},  // maxTexture3D
    {kInt, {47, 48, 49}},  // maxTexture3DAlt
    {kInt, {52}},  // maxTextureCubemap
    {kInt, {42, 43}},  // maxTexture1DLayered
    {kInt, {27, 28, 29}},  // maxTexture2DLayered
    {kInt, {53, 54}},  // maxTextureCubemapLayered
    {kInt, {55}},  // maxSurface1D
    {kInt, {56, 57}},  // maxSurface2D
    {kInt, {58, 59, 60}},  // maxSurface3D
    {kInt, {61, 62}},  // maxSurface1DLayered
    {kInt, {63, 64, 65}},  // maxSurface2DLayered
    {kInt, {66}},  // maxSurfaceCubemap
    {kInt, {67, 68}},  // maxSurfaceCubemapLayered
    {kSize, {30}},  // surfaceAlignment
    {kInt, {31}},  // concurrentKernels
    {kInt, {32}},  // ECCEnabled
    {kInt, {33}},  // pciBusID
    {kInt, {34}},  // pciDeviceID
    {kInt, {50}},  // pciDomainID
    {kInt, {35}},  // tccDriver
    {kInt, {40}},  // asyncEngineCount
    {kInt, {41}},  // unifiedAddressing
    {kIntBefore13, {36}},  // memoryClockRate
    {kInt, {37}},  // memoryBusWidth
    {kInt, {38}},  // l2CacheSize
    {kInt, {108}},  // persistingL2CacheMaxSize
    {kInt, {39}},  // maxThreadsPerMultiProcessor
    {kInt, {78}},  // streamPrioritiesSupported
    {kInt, {79}},  // globalL1CacheSupported
    {kInt, {80}},  // localL1CacheSupported
    {kSize, {81}},  // sharedMemPerMultiprocessor
    {kInt, {82}},  // regsPerMultiprocessor
    {kInt, {83}},  // managedMemory
    {kInt, {84}},  // isMultiGpuBoard
    {kInt, {85}},  // multiGpuBoardGroupID
    {kInt, {86}},  // hostNativeAtomicSupported
    {kIntBefore13, {87}},  // singleToDoublePrecisionPerfRatio
    {kInt, {88}},  // pageableMemoryAccess
    {kInt, {89}},  // concurrentManagedAccess
    {kInt, {90}},  // computePreemptionSupported
    {kInt, {91}},  // canUseHostPointerForRegisteredMem
    {kInt, {95}},  // cooperativeLaunch
    {kIntBefore13, {96}},  // cooperativeMultiDeviceLaunch
    {kSize, {97}},  // sharedMemPerBlockOptin
    {kInt, {100}},  // pageableMemoryAccessUsesHostPageTables
    {kInt, {101}},  // directManagedMemAccessFromHost
    {kInt, {106}},  // maxBlocksPerMultiProcessor
    {kInt, {109}},  // accessPolicyMaxWindowSize
    {kSize, {111}},  // reservedSharedMemPerBlock
    {kInt, {99}},  // hostRegisterSupported
    {kInt, {112}},  // sparseCudaArraySupported
    {kInt, {113}},  // hostRegisterReadOnlySupported
    {kInt, {114}},  // timelineSemaphoreInteropSupported
    {kInt, {115}},  // memoryPoolsSupported
    {kInt, {116}},  // gpuDirectRDMASupported
    {kInt, {117}},  // gpuDirectRDMAFlushWritesOptions
    {kInt, {118}},  // gpuDirectRDMAWritesOrdering
    {kInt, {119}},  // memoryPoolSupportedHandleTypes
    {kInt, {121}},  // deferredMappingCudaArraySupported
    {kInt, {125}},  // ipcEventSupported
    {kInt, {120}},  // clusterLaunch
};

// Newer releases number their attributes below this, and one that is not listed is a feature that the device lacks.
constexpr int kAttributeLimit = 256;

template <class Value> void append(std::string& bytes, const Value& value) {
    bytes.resize((bytes.size() + alignof(Value) - 1) / alignof(Value) * alignof(Value));
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string properties_struct() {
    const runtime::Properties& gpu = runtime::properties();
    Identity identity{};
    gpu.name.copy(identity.name.data(), identity.name.size() - 1);
    gpu.name.copy(identity.uuid.data(), identity.uuid.size());
    identity.memory_bytes = gpu.memory_bytes;
    std::string bytes;
    append(bytes, identity);
    for (const Member& member : kMembers) {
        for (const int attribute : member.attributes) {
            if (attribute == 0 || (member.type == kIntBefore13 && kMajorVersion >= 13)) {
                break;
            }
            if (member.type == kSize) {
                append<size_t>(bytes, gpu.attribute(attribute));
            } else {
                append<int>(bytes, gpu.attribute(attribute));
            }
        }
    }
    bytes.resize(kMajorVersion < 13 ? kPropertiesBytesIn12 : kPropertiesBytesIn13);
    return bytes;
}

}  // namespace

extern "C" {

Error cudaGetDeviceProperties(char* properties, int device) {
    return query([&] {
        require_device(device);
        const std::string bytes = properties_struct();
        bytes.copy(&at(properties), bytes.size());
    });
}
ALIAS(cudaGetDeviceProperties_v2, cudaGetDeviceProperties);

Error cudaDeviceGetAttribute(int* value, int attribute, int device) {
    return query([&] {
        require_device(device);
        require(attribute > 0 && attribute < kAttributeLimit);
        at(value) = runtime::properties().attribute(attribute);
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
