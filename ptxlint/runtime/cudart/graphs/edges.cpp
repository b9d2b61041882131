// Reading and changing a graph's shape.
#include <algorithm>

#include "../versions/signatures.h"
#include "graph.h"

namespace ptxlint::cudart {
namespace {

// With no room, the program asks only how many there are. Room that is left over is cleared.
void give(const std::vector<Node*>& nodes, Node** room, EdgeData* data, size_t* count) {
    const size_t capacity = room == nullptr ? 0 : at(count);
    for (size_t index = 0; index < capacity; ++index) {
        room[index] = index < nodes.size() ? nodes[index] : nullptr;
    }
    std::fill_n(data, data == nullptr ? 0 : capacity, EdgeData{});
    at(count) = room == nullptr ? nodes.size() : std::min(capacity, nodes.size());
}

bool depends_on(const Node& node, const Node* other) {
    return std::count(node.dependencies.begin(), node.dependencies.end(), other) != 0;
}

}  // namespace

extern "C" {

Error cudaGraphGetNodes(Graph* graph, Node** nodes, size_t* count) {
    return call([&] { give(graph_of(graph).nodes, nodes, nullptr, count); });
}

Error cudaGraphGetRootNodes(Graph* graph, Node** nodes, size_t* count) {
    return call([&] {
        std::vector<Node*> roots;
        for (Node* node : graph_of(graph).nodes) {
            if (node->dependencies.empty()) {
                roots.push_back(node);
            }
        }
        give(roots, nodes, nullptr, count);
    });
}

Error cudaGraphGetEdges_v2(Graph* graph, Node** from, Node** to, EdgeData* data, size_t* count) {
    return call([&] {
        std::vector<Node*> starts;
        std::vector<Node*> ends;
        for (Node* node : graph_of(graph).nodes) {
            starts.insert(starts.end(), node->dependencies.begin(), node->dependencies.end());
            ends.resize(starts.size(), node);
        }
        size_t capacity = at(count);
        give(starts, from, data, &capacity);
        give(ends, to, nullptr, count);
    });
}

Error cudaGraphNodeGetDependencies_v2(Node* node, Node** nodes, EdgeData* data, size_t* count) {
    return call([&] { give(node_of(node).dependencies, nodes, data, count); });
}

Error cudaGraphNodeGetDependentNodes_v2(Node* node, Node** nodes, EdgeData* data, size_t* count) {
    return call([&] {
        std::vector<Node*> dependents;
        for (Node* other : node_of(node).graph->nodes) {
            if (depends_on(*other, node)) {
                dependents.push_back(other);
            }
        }
        give(dependents, nodes, data, count);
    });
}

Error cudaGraphAddDependencies_v2(Graph* graph, Node* const* from, Node* const* to, const EdgeData* /*data*/,
                                  size_t count) {
    return call([&] {
        const std::vector<Node*> starts = nodes_of(graph_of(graph), from, count);
        const std::vector<Node*> ends = nodes_of(*graph, to, count);
        for (size_t index = 0; index < count; ++index) {
            require(starts[index] != ends[index] && !depends_on(*ends[index], starts[index]));
            ends[index]->dependencies.push_back(starts[index]);
        }
    });
}

Error cudaGraphRemoveDependencies_v2(Graph* graph, Node* const* from, Node* const* to, const EdgeData* /*data*/,
                                     size_t count) {
    return call([&] {
        const std::vector<Node*> starts = nodes_of(graph_of(graph), from, count);
        const std::vector<Node*> ends = nodes_of(*graph, to, count);
        for (size_t index = 0; index < count; ++index) {
            require(depends_on(*ends[index], starts[index]));
            std::vector<Node*>& dependencies = ends[index]->dependencies;
            dependencies.erase(std::find(dependencies.begin(), dependencies.end(), starts[index]));
        }
    });
}

}  // extern "C"

}  // namespace ptxlint::cudart
