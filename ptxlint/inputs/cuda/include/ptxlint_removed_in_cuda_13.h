// Stand-ins for what CUDA 13 removed from the host API, so that the kernels beside such code can still be compiled.
// A macro must also suit a variable of that name, so a member of cudaDeviceProp becomes another of its type.
#define clockRate maxSurface1D
#define memoryClockRate maxSurfaceCubemap
#define deviceOverlap maxTexture1DMipmap
#define computeMode maxTextureCubemap
#define kernelExecTimeoutEnabled tccDriver
#define singleToDoublePrecisionPerfRatio multiGpuBoardGroupID
#define cooperativeMultiDeviceLaunch isMultiGpuBoard
#define maxTexture1DLinear pciDomainID

inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

inline cudaMemLocation ptxlint_location(int device) {
    cudaMemLocation location = cudaMemLocation();
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device;
    return location;
}
inline cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(pointer, bytes, advice, ptxlint_location(device));
}
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(pointer, bytes, ptxlint_location(device), 0, stream);
}
