#include "work.h"

#include "graphs/capture.h"
#include "graphs/graph.h"
#include "memory/allocations.h"
#include "memory/transfers.h"
#include "streams.h"

namespace ptxlint::cudart {
namespace {

struct Performer {
    void operator()(const KernelLaunch& launch) const { perform_launch(launch); }
    void operator()(const Copy& copy) const { perform_copy(copy); }
    void operator()(const Fill& fill) const { perform_fill(fill); }
    void operator()(const HostCall& host) const { host.function(host.data); }
    void operator()(const ChildGraph& child) const { perform_graph(*child.graph); }
    void operator()(const Nothing& /*nothing*/) const {}
    void operator()(const EventWait& /*wait*/) const {}
    void operator()(const EventRecord& record) const { record_time(event_of(record.event)); }
    void operator()(const GraphAllocation& allocation) const { revive(allocation.parameters.pointer); }
    void operator()(const GraphFree& release) const { free_device(release.pointer); }
};

}  // namespace

void submit(Stream* stream, const Work& work) {
    if (is_capturing(stream)) {
        capture(stream_of(stream), work);
    } else {
        perform(work);
    }
}

void perform(const Work& work) { std::visit(Performer{}, work); }

}  // namespace ptxlint::cudart
