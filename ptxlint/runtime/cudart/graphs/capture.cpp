#include "capture.h"

#include <algorithm>
#include <unordered_set>

#include "../versions/signatures.h"
#include "graph.h"

namespace ptxlint::cudart {

struct Capture {
    uint64_t id;
    uint64_t origin;  // the id of the stream that began it
    Graph* graph;
    bool made_graph;
    bool is_invalidated = false;
    std::unordered_map<uint64_t, Node*> last_nodes{};  // by the id of each other stream
};

namespace {

enum CaptureStatus : unsigned { kNotCapturing, kCapturing, kInvalidated };
constexpr unsigned kReplacesDependencies = 1;

// They end by leaving this list, which expires every point in them.
using Captures = std::vector<std::shared_ptr<Capture>>;

std::shared_ptr<Capture> valid_capture(const CapturePoint& point) {
    std::shared_ptr<Capture> capture = point.capture.lock();
    require(capture != nullptr, Error::kIllegalState);
    require(!capture->is_invalidated, Error::kStreamCaptureInvalidated);
    return capture;
}

unsigned status_of(const Stream& stream) {
    const std::shared_ptr<Capture> capture = stream.point.capture.lock();
    if (capture == nullptr) {
        return kNotCapturing;
    }
    return capture->is_invalidated ? kInvalidated : kCapturing;
}

void add_dependencies(CapturePoint& point, const std::vector<Node*>& nodes) {
    for (Node* node : nodes) {
        if (std::count(point.dependencies.begin(), point.dependencies.end(), node) == 0) {
            point.dependencies.push_back(node);
        }
    }
}

// Without a graph, it makes one.
void begin(Stream* handle, Graph* graph, const std::vector<Node*>& dependencies) {
    static uint64_t count = 0;
    require(!is_legacy(handle), Error::kStreamCaptureUnsupported);
    require(!is_capturing(handle), Error::kIllegalState);
    Stream& stream = stream_of(handle);
    const Capture capture{++count, stream.id, graph == nullptr ? new_graph() : graph, graph == nullptr};
    capture.graph->is_owned = true;
    stream.point = {lasting<Captures>().emplace_back(std::make_shared<Capture>(capture)), dependencies};
}

bool has_joined_all_streams(const Capture& capture, std::vector<Node*> pending) {
    std::unordered_set<const Node*> joined;
    while (!pending.empty()) {
        Node* node = pending.back();
        pending.pop_back();
        if (joined.insert(node).second) {
            const std::vector<Node*>& dependencies = node_of(node).dependencies;
            pending.insert(pending.end(), dependencies.begin(), dependencies.end());
        }
    }
    return std::all_of(capture.last_nodes.begin(), capture.last_nodes.end(),
                       [&](const auto& last) { return joined.count(last.second) != 0; });
}

Graph* end(const Stream& stream) {
    const std::shared_ptr<Capture> capture = stream.point.capture.lock();
    require(capture != nullptr, Error::kIllegalState);
    require(capture->origin == stream.id, Error::kStreamCaptureUnmatched);
    auto& captures = lasting<Captures>();
    captures.erase(std::find(captures.begin(), captures.end(), capture));
    capture->graph->is_owned = false;
    if (capture->is_invalidated || !has_joined_all_streams(*capture, stream.point.dependencies)) {
        if (capture->made_graph) {
            destroy(capture->graph);
        }
        fail(capture->is_invalidated ? Error::kStreamCaptureInvalidated : Error::kStreamCaptureUnjoined);
    }
    return capture->graph;
}

Stream* null_as_per_thread(Stream* stream) { return stream == nullptr ? per_thread_stream() : stream; }

}  // namespace

bool is_capturing(Stream* stream) { return !stream_of(stream).point.capture.expired(); }

void capture(Stream& stream, const Work& work) {
    const std::shared_ptr<Capture> capture = valid_capture(stream.point);
    std::vector<Node*>& dependencies = stream.point.dependencies;
    Node* node = add_node(*capture->graph, work, nodes_of(*capture->graph, dependencies.data(), dependencies.size()));
    dependencies = {node};
    if (stream.id != capture->origin) {
        capture->last_nodes[stream.id] = node;
    }
}

void join_capture(Stream& stream, const CapturePoint& point) {
    if (point.capture.expired()) {
        return;
    }
    if (stream.point.capture.expired()) {
        stream.point = point;
        return;
    }
    if (valid_capture(stream.point) != valid_capture(point)) {
        refuse_if_captured(stream.point, Error::kStreamCaptureMerge);
    }
    add_dependencies(stream.point, point.dependencies);
}

void refuse_if_captured(const CapturePoint& point, Error error) {
    if (const std::shared_ptr<Capture> capture = point.capture.lock()) {
        capture->is_invalidated = true;
        fail_and_report(error, "the stream is being captured");
    }
}

void refuse_during_any_capture() {
    for (const std::shared_ptr<Capture>& capture : lasting<Captures>()) {
        refuse_if_captured({capture, {}}, Error::kStreamCaptureUnsupported);
    }
}

// A capture's mode says which other calls fail meanwhile. They are let through here, as in the relaxed mode.
extern "C" {

Error cudaStreamBeginCapture(Stream* stream, unsigned /*mode*/) {
    return call([&] { begin(stream, nullptr, {}); });
}

Error cudaStreamBeginCapture_ptsz(Stream* stream, unsigned mode) {
    return cudaStreamBeginCapture(null_as_per_thread(stream), mode);
}

Error cudaStreamBeginCaptureToGraph(Stream* stream, Graph* graph, Node* const* after, const EdgeData* /*data*/,
                                    size_t count) {
    return call([&] { begin(stream, graph, nodes_of(graph_of(graph), after, count)); });
}

Error cudaStreamBeginCaptureToGraph_ptsz(Stream* stream, Graph* graph, Node* const* after, const EdgeData* data,
                                         size_t count) {
    return cudaStreamBeginCaptureToGraph(null_as_per_thread(stream), graph, after, data, count);
}

Error cudaThreadExchangeStreamCaptureMode(unsigned* mode) {
    thread_local unsigned current_mode = 0;
    return call([&] { std::swap(at(mode), current_mode); });
}

Error cudaStreamEndCapture(Stream* stream, Graph** graph) {
    return call([&] {
        set_if_wanted<Graph*>(graph, nullptr);
        set_if_wanted(graph, end(stream_of(stream)));
    });
}
ALIAS(cudaStreamEndCapture_ptsz, cudaStreamEndCapture);

Error cudaStreamIsCapturing(Stream* stream, unsigned* status) {
    return call([&] { at(status) = status_of(stream_of(stream)); });
}
ALIAS(cudaStreamIsCapturing_ptsz, cudaStreamIsCapturing);

Error cudaStreamGetCaptureInfo_v3(Stream* handle, unsigned* status, uint64_t* id, Graph** graph, Node* const** nodes,
                                  const EdgeData** data, size_t* count) {
    return call([&] {
        Stream& stream = stream_of(handle);
        at(status) = status_of(stream);
        if (*status == kCapturing) {
            const std::vector<Node*>& dependencies = stream.point.dependencies;
            auto& zeros = lasting<std::vector<EdgeData>>();
            zeros.resize(std::max(zeros.size(), dependencies.size()));
            set_if_wanted(id, valid_capture(stream.point)->id);
            set_if_wanted(graph, valid_capture(stream.point)->graph);
            set_if_wanted(nodes, dependencies.data());
            set_if_wanted<const EdgeData*>(data, zeros.data());
            set_if_wanted(count, dependencies.size());
        }
    });
}
ALIAS(cudaStreamGetCaptureInfo_v3_ptsz, cudaStreamGetCaptureInfo_v3);

Error cudaStreamUpdateCaptureDependencies_v2(Stream* stream, Node* const* nodes, const EdgeData* /*data*/, size_t count,
                                             unsigned flags) {
    return call([&] {
        CapturePoint& point = stream_of(stream).point;
        const std::vector<Node*> given = nodes_of(*valid_capture(point)->graph, nodes, count);
        if (flags == kReplacesDependencies) {
            point.dependencies.clear();
        }
        add_dependencies(point, given);
    });
}
ALIAS(cudaStreamUpdateCaptureDependencies_v2_ptsz, cudaStreamUpdateCaptureDependencies_v2);

}  // extern "C"

}  // namespace ptxlint::cudart
