// Samples textures and surfaces of many formats, and writes every result to the file that it is given.
// `benchmarks/gpu/textures.py` compares the file of a GPU with that of `ptxlint run`.
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <utility>
#include <vector>

#define CHECK(call)                                                                 \
    if (const cudaError_t error = (call)) {                                         \
        std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorString(error)); \
        std::exit(1);                                                               \
    }

constexpr int kSamples = 2048;
constexpr size_t kSampleBytes = kSamples * sizeof(float4);

enum Fetch {
    kBuffer,
    k1D,
    k2D,
    k3D,
    kLayered1D,
    kLayered2D,
    kCube,
    kLayeredCube,
    kGather,
    kLevel,
    kGradient,
    kOffset,
    kIndexed,
    kHalves,
    kSizes,
    kSurfaceZero,
    kSurfaceClamp,
    kSurface3D,
    kSurfaceLayered,
    kSurfaceStore,
};
const char* const kFetchNames[] = {
    "buffer", "1d",     "2d",      "3d",     "a1d",   "a2d",       "cube",       "acube",   "gather",   "level",
    "grad",   "offset", "indexed", "halves", "sizes", "suld.zero", "suld.clamp", "suld.3d", "suld.a2d", "sust",
};

__device__ float4 query(cudaTextureObject_t texture) {
    uint3 sizes;
    asm("txq.width.b32 %0, [%1];" : "=r"(sizes.x) : "l"(texture));
    asm("txq.height.b32 %0, [%1];" : "=r"(sizes.y) : "l"(texture));
    asm("txq.depth.b32 %0, [%1];" : "=r"(sizes.z) : "l"(texture));
    return make_float4(sizes.x, sizes.y, sizes.z, 0);
}

// The instructions give a texture's own bits whatever their type, so floats stand for integers too.
__device__ __forceinline__ float4 fetch(Fetch kind, cudaTextureObject_t texture, float4 at) {
    const int x = __float2int_rd(at.x), y = __float2int_rd(at.y), layer = __float2int_rd(at.w);
    float4 texel{};
    switch (kind) {
        case kBuffer:
            return tex1Dfetch<float4>(texture, x);
        case k1D:
            return tex1D<float4>(texture, at.x);
        case k2D:
            return tex2D<float4>(texture, at.x, at.y);
        case k3D:
            return tex3D<float4>(texture, at.x, at.y, at.z);
        case kLayered1D:
            return tex1DLayered<float4>(texture, at.x, layer);
        case kLayered2D:
            return tex2DLayered<float4>(texture, at.x, at.y, layer);
        case kCube:
            return texCubemap<float4>(texture, at.x, at.y, at.z);
        case kLayeredCube:
            return texCubemapLayered<float4>(texture, at.x, at.y, at.z, layer);
        case kGather:
            return tex2Dgather<float4>(texture, at.x, at.y, 1);
        case kLevel:
            return tex2DLod<float4>(texture, at.x, at.y, at.w);
        case kGradient:
            return tex2DGrad<float4>(texture, at.x, at.y, {at.w / 8, 0}, {0, at.z / 8});
        case kSizes:
            return query(texture);
        case kSurfaceZero:
            return surf2Dread<float4>(texture, 16 * (x % 4096), y % 4096, cudaBoundaryModeZero);
        case kSurfaceClamp:
            texel.x = surf2Dread<float>(texture, 4 * (x % 4096), y % 4096, cudaBoundaryModeClamp);
            break;
        case kSurface3D:
            return surf3Dread<float4>(texture, 16 * (x % 4096), y % 4096, layer, cudaBoundaryModeClamp);
        case kSurfaceLayered:
            return surf2DLayeredread<float4>(texture, 16 * (x % 4096), y % 4096, layer, cudaBoundaryModeZero);
        case kSurfaceStore:
            if (threadIdx.x + blockIdx.x == 0) {
                for (int step = -3; step < 20; ++step) {
                    surf2Dwrite(step + 0.5F, texture, 12 * step, step / 2, cudaBoundaryModeZero);
                    surf2Dwrite(step + 0.25F, texture, 60 - 8 * step, step, cudaBoundaryModeClamp);
                }
            }
            break;
        case kOffset:
            asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {%7, %8};"
                : "=f"(texel.x), "=f"(texel.y), "=f"(texel.z), "=f"(texel.w)
                : "l"(texture), "f"(at.x), "f"(at.y), "r"(layer % 8), "r"(-3));
            break;
        case kIndexed:
            asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
                : "=f"(texel.x), "=f"(texel.y), "=f"(texel.z), "=f"(texel.w)
                : "l"(texture), "r"(x), "r"(y));
            break;
        case kHalves:
            asm("{ .reg .b32 p, q; tex.2d.v2.f16x2.f32 {p, q}, [%2, {%3, %4}]; mov.b32 %0, p; mov.b32 %1, q; }"
                : "=f"(texel.x), "=f"(texel.y)
                : "l"(texture), "f"(at.x), "f"(at.y));
            break;
    }
    return texel;
}

// Each place gives way to its result.
template <Fetch kKind> __global__ void sample(cudaTextureObject_t texture, float4* samples) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    samples[thread] = fetch(kKind, texture, samples[thread]);
}

struct Format {
    const char* name;
    cudaChannelFormatKind kind;
    int bits;
    int channels;
    bool is_normalized;
};

// With `kCorners`, each channel is 1 at one corner of a cell, so that a result shows the filter's weights.
enum Data { kRandom, kCorners, kWild };

struct Case {
    Fetch fetch;
    Format format{"f32x4", cudaChannelFormatKindFloat, 32, 4, false};
    bool is_linear = false;
    bool is_normalized = false;
    int addressing = cudaAddressModeClamp;
    Data data = kRandom;
    unsigned width = 13;
    bool is_srgb = false;
    bool is_pitched = false;
    bool asks_sizes = false;
};

std::mt19937 random_bits;
float between(float low, float high) { return low + (high - low) * (random_bits() >> 8) / 16777216.0F; }

std::vector<unsigned char> texels_of(const Case& test, cudaExtent extent) {
    const size_t height = std::max<size_t>(extent.height, 1), depth = std::max<size_t>(extent.depth, 1);
    const size_t size = test.format.bits / 8, channels = test.format.channels;
    std::vector<unsigned char> bytes(extent.width * height * depth * channels * size);
    for (size_t cell = 0; cell < bytes.size() / size; ++cell) {
        const size_t x = cell / channels % extent.width, line = cell / channels / extent.width;
        const bool is_corner = cell % channels == x % 2 + line % height % 2 * 2 && line / height % 2 == 0;
        float value = test.data == kCorners ? is_corner : between(-1, 1);
        value = test.data == kRandom ? std::ldexp(value * value * value, random_bits() % 4) : value;
        unsigned bits = random_bits();
        if (test.format.kind == cudaChannelFormatKindFloat && test.data != kWild) {
            bits = __half_as_ushort(__float2half(value));
            std::memcpy(&bits, &value, size == 4 ? 4 : 0);
        } else if (test.data == kWild && bits % 4 == 0) {
            const unsigned edges[] = {0,          0x80008000, 0x7f800000, 0xff800000,
                                      0x7fc07c00, 0x1234,     0x80000000, 0x7f7fffff};
            bits = edges[random_bits() % 8];
        }
        std::memcpy(&bytes[cell * size], &bits, size);
    }
    return bytes;
}

// Most lie in the texture or near it. Some lie on its grid, some far away, and a few are not finite.
float coordinate(const Case& test, int sample, size_t extent) {
    const float edges[] = {0, -0.0F, 1, -1, 1e-40F, -1e-10F, 1e9F, -1e9F, 3e38F, INFINITY, -INFINITY, NAN};
    float texels = sample < kSamples / 2 ? between(0, extent) : between(-1.5F * extent, 2.5F * extent);
    texels = sample % 8 == 1 ? std::floor(texels * 2) / 2 : sample % 8 == 2 ? std::floor(texels * 512) / 512 : texels;
    if (sample >= kSamples - 128) {
        texels = sample % 2 == 0 ? texels * 1000 : random_bits() % 2 == 0 ? edges[random_bits() % 12] : texels;
    }
    return test.is_normalized ? texels / extent : texels;
}

cudaExtent extent_of(const Case& test) {
    switch (test.fetch) {
        case kBuffer:
        case k1D:
            return {test.width, 0, 0};
        case k3D:
        case kLayered2D:
        case kSurface3D:
        case kSurfaceLayered:
            return {test.width, 6, 4};
        case kLayered1D:
            return {test.width, 0, 4};
        case kCube:
            return {test.width, test.width, 6};
        case kLayeredCube:
            return {test.width, test.width, 18};
        case kLevel:
        case kGradient:
            return {test.width, 16, 0};
        default:
            return {test.width, 6, 0};
    }
}

void write(std::FILE* file, const void* bytes, unsigned size) {
    std::fwrite(&size, sizeof size, 1, file);
    std::fwrite(bytes, 1, size, file);
}

void fill(cudaArray_t array, const Case& test, cudaExtent extent, std::vector<unsigned char>& all_texels) {
    std::vector<unsigned char> texels = texels_of(test, extent);
    cudaMemcpy3DParms copy{};
    copy.extent = {extent.width, std::max<size_t>(extent.height, 1), std::max<size_t>(extent.depth, 1)};
    copy.srcPtr = {texels.data(), extent.width * test.format.bits / 8 * test.format.channels, extent.width,
                   copy.extent.height};
    copy.dstArray = array;
    copy.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMemcpy3D(&copy));
    all_texels.insert(all_texels.end(), texels.begin(), texels.end());
}

cudaResourceDesc resource_of(const Case& test, std::vector<unsigned char>& texels) {
    const Format& format = test.format;
    const int second = format.channels > 1 ? format.bits : 0, last = format.channels > 2 ? format.bits : 0;
    const cudaChannelFormatDesc channels{format.bits, second, last, last, format.kind};
    const cudaExtent extent = extent_of(test);
    cudaResourceDesc resource{};
    if (test.fetch == kBuffer || test.is_pitched) {
        texels = texels_of(test, extent);
        const size_t lines = std::max<size_t>(extent.height, 1), line = texels.size() / lines;
        void* memory = nullptr;
        size_t pitch = 0;
        CHECK(cudaMallocPitch(&memory, &pitch, line, lines));
        CHECK(cudaMemcpy2D(memory, pitch, texels.data(), line, line, lines, cudaMemcpyHostToDevice));
        resource.resType = test.is_pitched ? cudaResourceTypePitch2D : cudaResourceTypeLinear;
        if (test.is_pitched) {
            resource.res.pitch2D = {memory, channels, extent.width, extent.height, pitch};
        } else {
            resource.res.linear = {memory, channels, line};
        }
    } else if (test.fetch == kLevel || test.fetch == kGradient) {
        resource.resType = cudaResourceTypeMipmappedArray;
        CHECK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &channels, extent, 4));
        for (unsigned level = 0; level < 4; ++level) {
            cudaArray_t array = nullptr;
            CHECK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level));
            fill(array, test, {extent.width >> level, extent.height >> level, 0}, texels);
        }
    } else {
        const bool is_layered = test.fetch == kLayered1D || test.fetch == kLayered2D || test.fetch == kLayeredCube;
        unsigned flags = is_layered || test.fetch == kSurfaceLayered ? cudaArrayLayered : 0;
        flags |= test.fetch >= kSurfaceZero ? cudaArraySurfaceLoadStore : 0;
        flags |= test.fetch == kCube || test.fetch == kLayeredCube ? cudaArrayCubemap : 0;
        flags |= test.fetch == kGather ? cudaArrayTextureGather : 0;
        CHECK(cudaMalloc3DArray(&resource.res.array.array, &channels, extent, flags));
        fill(resource.res.array.array, test, extent, texels);
    }
    return resource;
}

cudaError_t create(const Case& test, const cudaResourceDesc& resource, cudaTextureObject_t* handle) {
    if (test.fetch >= kSurfaceZero) {
        return cudaCreateSurfaceObject(handle, &resource);
    }
    cudaTextureDesc sampler{};
    for (int axis = 0; axis < 3; ++axis) {
        sampler.addressMode[axis] = static_cast<cudaTextureAddressMode>(test.addressing);
    }
    const float border[] = {0.3F, -0.7F, 2.5F, 0};
    std::memcpy(sampler.borderColor, border, sizeof border);
    sampler.filterMode = sampler.mipmapFilterMode = test.is_linear ? cudaFilterModeLinear : cudaFilterModePoint;
    sampler.readMode = test.format.is_normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    sampler.normalizedCoords = test.is_normalized;
    sampler.sRGB = test.is_srgb;
    sampler.maxMipmapLevelClamp = test.fetch == kLevel || test.fetch == kGradient ? 3 : 0;
    return cudaCreateTextureObject(handle, &resource, &sampler, nullptr);
}

template <int... kKinds> auto kernel_of(Fetch kind, std::integer_sequence<int, kKinds...>) {
    void (*const kernels[])(cudaTextureObject_t, float4*) = {sample<static_cast<Fetch>(kKinds)>...};
    return kernels[kind];
}

std::vector<float4> results_of(Fetch kind, cudaTextureObject_t handle, std::vector<float4> samples) {
    float4* on_device = nullptr;
    CHECK(cudaMalloc(&on_device, kSampleBytes));
    CHECK(cudaMemcpy(on_device, samples.data(), kSampleBytes, cudaMemcpyHostToDevice));
    kernel_of(kind, std::make_integer_sequence<int, kSurfaceStore + 1>())<<<kSamples / 128, 128>>>(handle, on_device);
    if (const cudaError_t error = cudaGetLastError()) {
        std::printf("%s: %s\n", kFetchNames[kind], cudaGetErrorName(error));
    }
    CHECK(cudaMemcpy(samples.data(), on_device, kSampleBytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(on_device));
    return samples;
}

void run(std::FILE* file, const Case& test, const char* salt) {
    const char* const addressings[] = {"wrap", "clamp", "mirror", "border"};
    const char* const data[] = {"random", "corners", "wild"};
    const std::string name = std::string(kFetchNames[test.fetch]) + " " + test.format.name +
                             (test.is_linear ? " linear " : " point ") +
                             (test.is_normalized ? "normalized " : "texels ") + addressings[test.addressing] + " " +
                             data[test.data] + " " + std::to_string(test.width) + (test.is_srgb ? " srgb" : "") +
                             (test.is_pitched ? " pitched" : "") + (test.asks_sizes ? " sizes" : "");
    const std::string salted = name + salt;
    std::seed_seq seed(salted.begin(), salted.end());
    random_bits.seed(seed);
    std::vector<unsigned char> texels;
    const cudaResourceDesc resource = resource_of(test, texels);
    cudaTextureObject_t handle = 0;
    if (const cudaError_t error = create(test, resource, &handle)) {
        std::printf("%s: %s\n", name.c_str(), cudaGetErrorName(error));
        cudaGetLastError();
        return;
    }
    const cudaExtent extent = extent_of(test);
    std::vector<float4> places(kSamples);
    for (int thread = 0; thread < kSamples; ++thread) {
        places[thread] = {coordinate(test, thread, extent.width),
                          coordinate(test, thread, std::max<size_t>(extent.height, 1)), coordinate(test, thread, 4),
                          between(-1, 5)};
    }
    if (test.fetch == kSurfaceStore) {
        results_of(kSurfaceStore, handle, places);
    }
    const Fetch shown = test.asks_sizes ? kSizes : test.fetch == kSurfaceStore ? kSurfaceZero : test.fetch;
    const std::vector<float4> results = results_of(shown, handle, places);
    write(file, name.data(), name.size());
    write(file, texels.data(), texels.size());
    write(file, places.data(), kSampleBytes);
    write(file, results.data(), kSampleBytes);
}

const Format kFormats[] = {
    {"f32x4", cudaChannelFormatKindFloat, 32, 4, false},     {"f32", cudaChannelFormatKindFloat, 32, 1, false},
    {"f16x4", cudaChannelFormatKindFloat, 16, 4, false},     {"unorm8x4", cudaChannelFormatKindUnsigned, 8, 4, true},
    {"snorm8x4", cudaChannelFormatKindSigned, 8, 4, true},   {"unorm16x2", cudaChannelFormatKindUnsigned, 16, 2, true},
    {"snorm16x4", cudaChannelFormatKindSigned, 16, 4, true}, {"s8x2", cudaChannelFormatKindSigned, 8, 2, false},
    {"u16", cudaChannelFormatKindUnsigned, 16, 1, false},    {"s32x4", cudaChannelFormatKindSigned, 32, 4, false},
};

std::vector<Case> cases() {
    std::vector<Case> all;
    const Format floats = kFormats[0];
    for (const bool is_linear : {false, true}) {
        const Data data = is_linear ? kCorners : kRandom;
        for (const bool is_normalized : {false, true}) {
            for (int addressing = 0; addressing < 4; ++addressing) {
                for (const Fetch fetch : {k1D, k2D, k3D, kGather, kOffset}) {
                    all.push_back({fetch, floats, is_linear, is_normalized, addressing, data});
                }
            }
            for (const Fetch fetch : {kLayered1D, kLayered2D, kCube, kLayeredCube, kIndexed, kHalves}) {
                all.push_back({fetch, floats, is_linear, is_normalized});
            }
            all.push_back({k2D, floats, is_linear, is_normalized, cudaAddressModeClamp, kRandom, 13, false, true});
            for (const unsigned width : {16, 1000, 5000, 10000, 20000, 40000, 100000}) {
                all.push_back({k1D, kFormats[1], is_linear, is_normalized, cudaAddressModeWrap, data, width});
            }
        }
        for (const Format& format : kFormats) {
            if (!is_linear || format.kind == cudaChannelFormatKindFloat || format.is_normalized) {
                for (const Fetch fetch : {k1D, k2D, k3D}) {
                    all.push_back({fetch, format, is_linear, false, cudaAddressModeBorder, kRandom, 40});
                }
                all.push_back({is_linear ? k2D : kBuffer, format, is_linear, false, cudaAddressModeClamp, kWild, 200});
            }
        }
        for (const Fetch fetch : {kLevel, kGradient, kCube}) {
            all.push_back({fetch, floats, is_linear, true, cudaAddressModeWrap, kRandom, 32});
            all.push_back({fetch, floats, is_linear, true, cudaAddressModeClamp, kCorners, 32});
        }
        all.push_back({k2D, kFormats[3], is_linear, false, cudaAddressModeClamp, kRandom, 200, true});
    }
    for (const Fetch fetch : {kSurfaceZero, kSurfaceClamp, kSurface3D, kSurfaceLayered, kSurfaceStore}) {
        all.push_back({fetch});
    }
    for (const Fetch fetch : {kBuffer, k1D, k2D, k3D, kLayered1D, kLayered2D, kCube, kLayeredCube}) {
        all.push_back({fetch});
        all.back().asks_sizes = true;
    }
    all.push_back({k2D, floats, false, false, cudaAddressModeClamp, kWild, 200});
    all.push_back({kIndexed, floats, false, false, cudaAddressModeBorder});
    return all;
}

int main(int count, char** arguments) {
    std::FILE* file = count == 3 ? std::fopen(arguments[1], "wb") : nullptr;
    if (file == nullptr) {
        std::fprintf(stderr, "usage: textures FILE SEED\n");
        return 1;
    }
    for (const Case& test : cases()) {
        run(file, test, arguments[2]);
    }
    return std::fclose(file);
}
