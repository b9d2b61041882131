// What is CUDA 13's alone.
#include "../calls.h"
#include "signatures.h"

namespace ptxlint::cudart {

const int kMajorVersion = 13;

extern "C" {

Error cudaGraphAddDependencies(Graph* graph, Node* const* from, Node* const* to, const EdgeData* data, size_t count) {
    return cudaGraphAddDependencies_v2(graph, from, to, data, count);
}

Error cudaGraphRemoveDependencies(Graph* graph, Node* const* from, Node* const* to, const EdgeData* data,
                                  size_t count) {
    return cudaGraphRemoveDependencies_v2(graph, from, to, data, count);
}

Error cudaGraphGetEdges(Graph* graph, Node** from, Node** to, EdgeData* data, size_t* count) {
    return cudaGraphGetEdges_v2(graph, from, to, data, count);
}

Error cudaGraphNodeGetDependencies(Node* node, Node** nodes, EdgeData* data, size_t* count) {
    return cudaGraphNodeGetDependencies_v2(node, nodes, data, count);
}

Error cudaGraphNodeGetDependentNodes(Node* node, Node** nodes, EdgeData* data, size_t* count) {
    return cudaGraphNodeGetDependentNodes_v2(node, nodes, data, count);
}

Error cudaStreamGetCaptureInfo(Stream* stream, unsigned* status, uint64_t* id, Graph** graph, Node* const** nodes,
                               const EdgeData** data, size_t* count) {
    return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, data, count);
}
ALIAS(cudaStreamGetCaptureInfo_ptsz, cudaStreamGetCaptureInfo);

Error cudaStreamUpdateCaptureDependencies(Stream* stream, Node* const* nodes, const EdgeData* data, size_t count,
                                          unsigned flags) {
    return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, data, count, flags);
}
ALIAS(cudaStreamUpdateCaptureDependencies_ptsz, cudaStreamUpdateCaptureDependencies);

}  // extern "C"

}  // namespace ptxlint::cudart
