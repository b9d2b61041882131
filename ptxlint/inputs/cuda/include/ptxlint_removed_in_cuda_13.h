// Stand-ins for what CUDA 13 removed from the host API, so that the kernels beside such code can still be compiled.
// Nothing here is ever run, so a member of cudaDeviceProp only needs another of its type.
#define clockRate maxSurface1D
#define memoryClockRate maxSurfaceCubemap
#define deviceOverlap maxTexture1DMipmap
#define computeMode maxTextureCubemap
#define kernelExecTimeoutEnabled tccDriver
#define singleToDoublePrecisionPerfRatio multiGpuBoardGroupID
#define cooperativeMultiDeviceLaunch isMultiGpuBoard
#define maxTexture1DLinear pciDomainID

cudaError_t cudaThreadSynchronize();
cudaError_t cudaThreadExit();
cudaError_t cudaMemAdvise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device);
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t bytes, int device, cudaStream_t stream = 0);
