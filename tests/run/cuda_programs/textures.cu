// Textures and surfaces. The filter's weights and roundings are an H100's.
#include <cstring>

#include "check.h"

__managed__ float4 texel;

__global__ void sample(cudaTextureObject_t texture, float x, float y) { texel = tex2D<float4>(texture, x, y); }
__global__ void gather(cudaTextureObject_t texture, float x, float y) { texel = tex2Dgather<float4>(texture, x, y, 0); }
__global__ void sample_cube(cudaTextureObject_t texture, float3 to) {
    texel.x = texCubemap<float>(texture, to.x, to.y, to.z);
}
__global__ void sample_layer(cudaTextureObject_t texture, int layer) {
    texel.x = tex2DLayered<float>(texture, 0, 0, layer);
}
__global__ void store(cudaSurfaceObject_t surface, int x, float value) { surf2Dwrite(value, surface, 4 * x, 1); }
__global__ void load(cudaSurfaceObject_t surface, int x) {
    texel.x = surf2Dread<float>(surface, 4 * x, 1, cudaBoundaryModeClamp);
    texel.y = surf2Dread<float>(surface, 4 * x, 1, cudaBoundaryModeZero);
}

template <class T> cudaResourceDesc array_of(T* texels, cudaExtent extent, unsigned flags = 0) {
    cudaResourceDesc resource{};
    const cudaChannelFormatDesc channels = cudaCreateChannelDesc<T>();
    OK(cudaMalloc3DArray(&resource.res.array.array, &channels, extent, flags));
    cudaMemcpy3DParms copy{};
    copy.srcPtr = {texels, extent.width * sizeof(T), extent.width, extent.height};
    copy.dstArray = resource.res.array.array;
    copy.extent = {extent.width, extent.height, extent.depth ? extent.depth : 1};
    copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampler = {}) {
    cudaTextureObject_t texture = 0;
    OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    return texture;
}

template <class Kernel, class... Arguments> float4 result(Kernel kernel, Arguments... arguments) {
    kernel<<<1, 1>>>(arguments...);
    OK(cudaDeviceSynchronize());
    return texel;
}

float numbers[] = {1, 2, 3, 4, 5, 6};

void addressing() {
    const cudaResourceDesc resource = array_of(numbers, {3, 2, 0}, cudaArrayTextureGather);
    const int beyond[] = {1, 3, 3, 9};  // wrapped, clamped, mirrored, and the border
    for (int mode = 0; mode < 4; ++mode) {
        cudaTextureDesc sampler{};
        sampler.addressMode[0] = static_cast<cudaTextureAddressMode>(mode);
        sampler.borderColor[0] = 9;
        sampler.normalizedCoords = 1;
        EQUAL(result(sample, texture_of(resource, sampler), 1.1F, 0.0F).x, beyond[mode]);
    }
    EQUAL(result(sample, texture_of(resource), 3.5F, 1.0F).x, 6);  // only normalized coordinates wrap
    const float4 corners = result(gather, texture_of(resource), 1.0F, 1.0F);
    EQUAL(corners.x * 1000 + corners.y * 100 + corners.z * 10 + corners.w, 4521);

    EQUAL(result(sample_layer, texture_of(array_of(numbers, {1, 1, 6}, cudaArrayLayered)), 40).x, 6);
    EQUAL(result(sample_cube, texture_of(array_of(numbers, {1, 1, 6}, cudaArrayCubemap)), float3{1, -3, 2}).x, 4);
}

void filtering() {
    cudaTextureDesc sampler{};
    sampler.filterMode = cudaFilterModeLinear;
    float4 corners[] = {{256, 0, 0, 0}, {0, 256, 0, 0}, {0, 0, 256, 0}, {0, 0, 0, 256}};
    const float4 weights = result(sample, texture_of(array_of(corners, {2, 2, 0}), sampler), 0.9578F, 0.7564F);
    EQUAL(weights.x == 103 && weights.y == 87 && weights.z == 36 && weights.w == 30, true);

    unsigned char bytes[] = {0, 1, 0, 1};
    sampler.readMode = cudaReadModeNormalizedFloat;
    EQUAL(result(sample, texture_of(array_of(bytes, {2, 2, 0}), sampler), 1.0F, 0.5F).x == 129 / 65535.0F, true);
}

int main(int count, char** arguments) {
    const cudaResourceDesc resource = array_of(numbers, {3, 2, 0}, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface = 0;
    OK(cudaCreateSurfaceObject(&surface, &resource));
    if (count > 1 && std::strcmp(arguments[1], "destroyed") == 0) {
        OK(cudaDestroySurfaceObject(surface));
    }
    result(store, surface, count > 1 ? 3 : 2, 7.0F);
    const float4 beyond = result(load, surface, 3);
    EQUAL(beyond.x, 7);
    EQUAL(beyond.y, 0);
    addressing();
    filtering();
    return verdict();
}
