// It compiles only if the stand-in's types are laid out as this toolkit's are.
#include <cuda_runtime_api.h>

#include "abi.h"

using namespace ptxlint::cudart;

#define SAME_SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs))
#define SAME_PLACE(ours, our_member, theirs, their_member) \
    static_assert(offsetof(ours, our_member) == offsetof(theirs, their_member) && sizeof(ours) <= sizeof(theirs))

SAME_SIZE(Dim3, dim3);
SAME_SIZE(Size3, cudaExtent);
SAME_SIZE(PitchedPointer, cudaPitchedPtr);
SAME_SIZE(ChannelFormat, cudaChannelFormatDesc);
SAME_SIZE(HostCall, cudaHostNodeParams);
SAME_SIZE(Location, cudaMemLocation);
SAME_SIZE(LaunchAttribute, cudaLaunchAttribute);
SAME_SIZE(AttributeValue, cudaLaunchAttributeValue);
SAME_PLACE(Copy, destination.position, cudaMemcpy3DParms, dstPos);
SAME_PLACE(Copy, kind, cudaMemcpy3DParms, kind);
SAME_PLACE(Fill, height, cudaMemsetParams, height);
SAME_PLACE(KernelNodeParameters, extra, cudaKernelNodeParams, extra);
SAME_PLACE(LaunchAttribute, value, cudaLaunchAttribute, val);
SAME_PLACE(LaunchConfiguration, attribute_count, cudaLaunchConfig_t, numAttrs);
SAME_PLACE(FunctionAttributes, preferred_carveout, cudaFuncAttributes, preferredShmemCarveout);
SAME_PLACE(PointerAttributes, host_pointer, cudaPointerAttributes, hostPointer);
SAME_PLACE(AllocationNodeParameters, pointer, cudaMemAllocNodeParams, dptr);
SAME_PLACE(UpdateResult, from_node, cudaGraphExecUpdateResultInfo, errorFromNode);
SAME_PLACE(ResourceDescription, width, cudaResourceDesc, res.linear.sizeInBytes);
SAME_PLACE(ResourceDescription, pitch, cudaResourceDesc, res.pitch2D.pitchInBytes);
SAME_PLACE(TextureDescription, has_normalized_coordinates, cudaTextureDesc, normalizedCoords);
SAME_PLACE(TextureDescription, is_seamless, cudaTextureDesc, seamlessCubemap);
static_assert(sizeof(cudaDeviceProp) == (CUDART_VERSION < 13000 ? kPropertiesBytesIn12 : kPropertiesBytesIn13));
