// The CUDA runtime's types, laid out as its headers lay them out, so that no toolkit is needed to build this library.
// A struct that grew between releases has only the members that all of them have.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ptxlint::cudart {

enum class Error : int {
    kSuccess = 0,
    kInvalidValue = 1,
    kMemoryAllocation = 2,
    kInvalidConfiguration = 9,
    kInvalidPitchValue = 12,
    kInvalidSymbol = 13,
    kInvalidChannelDescriptor = 20,
    kInvalidMemcpyDirection = 21,
    kInvalidFilterSetting = 26,
    kInvalidNormSetting = 27,
    kMissingConfiguration = 52,
    kInvalidDeviceFunction = 98,
    kInvalidDevice = 101,
    kNoKernelImageForDevice = 209,
    kUnsupportedLimit = 215,
    kPeerAccessUnsupported = 217,
    kInvalidResourceHandle = 400,
    kIllegalState = 401,
    kLaunchOutOfResources = 701,
    kPeerAccessNotEnabled = 705,
    kAssert = 710,
    kHostMemoryAlreadyRegistered = 712,
    kHostMemoryNotRegistered = 713,
    kLaunchFailure = 719,
    kCooperativeLaunchTooLarge = 720,
    kNotSupported = 801,
    kStreamCaptureUnsupported = 900,
    kStreamCaptureInvalidated = 901,
    kStreamCaptureMerge = 902,
    kStreamCaptureUnmatched = 903,
    kStreamCaptureUnjoined = 904,
    kStreamCaptureImplicit = 906,
    kCapturedEvent = 907,
    kGraphExecUpdateFailure = 910,
};

// The size of `cudaDeviceProp`.
constexpr size_t kPropertiesBytesIn12 = 1032;
constexpr size_t kPropertiesBytesIn13 = 1008;

struct Array;
struct Event;
struct Graph;
struct Node;
struct Stream;

struct Dim3 {
    unsigned x, y, z;
};

// Also `cudaPos`.
struct Size3 {
    size_t x, y, z;
};

struct PitchedPointer {
    void* pointer;
    size_t pitch;
    size_t width;
    size_t height;
};

enum class CopyKind : unsigned { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kDefault };

struct CopySide {
    Array* array;
    Size3 position;
    PitchedPointer pitched;
};

// `cudaMemcpy3DParms`. Along x, it counts elements where there is an array, and otherwise bytes.
struct Copy {
    CopySide source;
    CopySide destination;
    Size3 extent;
    CopyKind kind;
};

// `cudaMemsetParams`.
struct Fill {
    void* destination;
    size_t pitch;
    unsigned value;
    unsigned element_bytes;
    size_t width;
    size_t height;
};

// `cudaHostNodeParams`.
struct HostCall {
    void (*function)(void*);
    void* data;
};

struct KernelNodeParameters {
    const void* function;
    Dim3 grid;
    Dim3 block;
    unsigned shared_bytes;
    void** arguments;
    void** extra;
};

using AttributeValue = std::array<uint32_t, 16>;

struct LaunchAttribute {
    enum class Id : unsigned { kCooperative = 2, kClusterDimension = 4 };
    Id id;
    alignas(8) AttributeValue value;
};

struct LaunchConfiguration {
    Dim3 grid;
    Dim3 block;
    size_t shared_bytes;
    Stream* stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
};

struct FunctionAttributes {
    size_t shared_bytes;
    size_t const_bytes;
    size_t local_bytes;
    int most_threads;
    int registers;
    int ptx_version;
    int binary_version;
    int caches_in_l1;
    int most_dynamic_shared_bytes;
    int preferred_carveout;
    std::array<int, 6> clusters;
};

enum class MemoryType : unsigned { kUnregistered, kHost, kDevice, kManaged };

struct PointerAttributes {
    MemoryType type;
    int device;
    const void* device_pointer;
    const void* host_pointer;
};

struct Location {
    enum class Type : unsigned { kNone, kDevice, kHost };
    Type type;
    int id;
};

struct AllocationNodeParameters {
    std::array<uint64_t, 11> pool_properties;
    const void* accesses;
    size_t access_count;
    size_t size;
    void* pointer;
};

struct UpdateResult {
    enum class Kind : unsigned { kSuccess, kError, kTopologyChanged, kNodeTypeChanged };
    Kind kind;
    Node* node;
    Node* from_node;
};

struct ChannelFormat {
    enum class Kind : unsigned { kSigned, kUnsigned, kFloat };
    std::array<int, 4> bits;
    Kind kind;
};

struct ResourceDescription {
    enum class Type : unsigned { kArray, kMipmappedArray, kLinear, kPitched };
    Type type;
    void* pointer;  // to the array, or to the memory
    ChannelFormat format;
    size_t width;  // in bytes if it is linear
    size_t height;
    size_t pitch;
};

struct TextureDescription {
    std::array<unsigned, 3> address_modes;
    unsigned is_filtered;
    unsigned reads_normalized;
    int is_srgb;
    std::array<float, 4> border;
    int has_normalized_coordinates;
    unsigned anisotropy;
    unsigned is_mipmap_filtered;
    float level_bias;
    float lowest_level;
    float highest_level;
    int disables_trilinear_optimization;
    int is_seamless;
};

}  // namespace ptxlint::cudart
