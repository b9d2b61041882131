// Stream capture: work that is given to a stream becomes a node of a graph, and events become edges.
#pragma once

#include "../streams.h"
#include "../work.h"

namespace ptxlint::cudart {

bool is_capturing(Stream* stream);
void capture(Stream& stream, const Work& work);
// Makes `stream` wait for `point`. If that is in a capture, the stream is now captured too.
void join_capture(Stream& stream, const CapturePoint& point);

// Nobody can wait for work that is only being captured. Trying spoils the capture.
void refuse_if_captured(const CapturePoint& point, Error error);
void refuse_during_any_capture();

}  // namespace ptxlint::cudart
