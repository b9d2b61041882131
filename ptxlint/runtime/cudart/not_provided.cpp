// The calls that fail, and that the report names. Were one left out, the loader would kill the program that has it.
#include "calls.h"

namespace ptxlint::cudart {
namespace {

Error refuse(const char* name) {
    return query([&] {
        runtime::not_provided(name);
        fail(Error::kNotSupported);
    });
}

}  // namespace

extern "C" {

#define CALL(name) \
    Error name() { return refuse(#name); }
#include "not_provided.inc"

}  // extern "C"

}  // namespace ptxlint::cudart
