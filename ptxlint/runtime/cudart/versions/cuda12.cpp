// What is CUDA 12's alone.
#include "../calls.h"
#include "signatures.h"

namespace ptxlint::cudart {

const int kMajorVersion = 12;

extern "C" {

Error cudaGraphAddDependencies(Graph* graph, Node* const* from, Node* const* to, size_t count) {
    return cudaGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

Error cudaGraphRemoveDependencies(Graph* graph, Node* const* from, Node* const* to, size_t count) {
    return cudaGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

Error cudaGraphGetEdges(Graph* graph, Node** from, Node** to, size_t* count) {
    return cudaGraphGetEdges_v2(graph, from, to, nullptr, count);
}

Error cudaGraphNodeGetDependencies(Node* node, Node** nodes, size_t* count) {
    return cudaGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

Error cudaGraphNodeGetDependentNodes(Node* node, Node** nodes, size_t* count) {
    return cudaGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

Error cudaStreamGetCaptureInfo_v2(Stream* stream, unsigned* status, uint64_t* id, Graph** graph, Node* const** nodes,
                                  size_t* count) {
    return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, nullptr, count);
}
ALIAS(cudaStreamGetCaptureInfo_v2_ptsz, cudaStreamGetCaptureInfo_v2);

Error cudaStreamGetCaptureInfo(Stream* stream, unsigned* status, uint64_t* id) {
    return cudaStreamGetCaptureInfo_v3(stream, status, id, nullptr, nullptr, nullptr, nullptr);
}
ALIAS(cudaStreamGetCaptureInfo_ptsz, cudaStreamGetCaptureInfo);

Error cudaStreamUpdateCaptureDependencies(Stream* stream, Node* const* nodes, size_t count, unsigned flags) {
    return cudaStreamUpdateCaptureDependencies_v2(stream, nodes, nullptr, count, flags);
}
ALIAS(cudaStreamUpdateCaptureDependencies_ptsz, cudaStreamUpdateCaptureDependencies);

}  // extern "C"

}  // namespace ptxlint::cudart
