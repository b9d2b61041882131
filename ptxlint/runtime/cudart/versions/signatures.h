// The calls that gained an argument for the data of edges. CUDA 12 has the longer form under these names, and CUDA 13
// under the plain name. The data only lets a kernel start early, so it is read as zeros and is not kept.
#pragma once

#include "../abi.h"

namespace ptxlint::cudart {

using EdgeData = std::array<uint8_t, 8>;

extern "C" {

Error cudaGraphAddDependencies_v2(Graph* graph, Node* const* from, Node* const* to, const EdgeData* data, size_t count);
Error cudaGraphRemoveDependencies_v2(Graph* graph, Node* const* from, Node* const* to, const EdgeData* data,
                                     size_t count);
Error cudaGraphGetEdges_v2(Graph* graph, Node** from, Node** to, EdgeData* data, size_t* count);
Error cudaGraphNodeGetDependencies_v2(Node* node, Node** nodes, EdgeData* data, size_t* count);
Error cudaGraphNodeGetDependentNodes_v2(Node* node, Node** nodes, EdgeData* data, size_t* count);
Error cudaStreamGetCaptureInfo_v3(Stream* stream, unsigned* status, uint64_t* id, Graph** graph, Node* const** nodes,
                                  const EdgeData** data, size_t* count);
Error cudaStreamUpdateCaptureDependencies_v2(Stream* stream, Node* const* nodes, const EdgeData* data, size_t count,
                                             unsigned flags);

}  // extern "C"

}  // namespace ptxlint::cudart
