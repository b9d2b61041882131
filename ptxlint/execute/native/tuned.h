// Plain x86-64 has narrow vectors, no shift by lane and no fused multiply-add, so hot functions are compiled twice.
#pragma once

namespace ptxlint {

#if defined(__x86_64__) && !defined(__FMA__)
template <auto Run, class... Arguments>
__attribute__((target("avx2,fma"), flatten)) void with_avx2(Arguments... arguments) {
    Run(arguments...);
}

// The copy of `Run` that suits this processor.
template <auto Run> decltype(Run) tuned() {
    const decltype(Run) wide = with_avx2<Run>;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? wide : Run;
}
#else
template <auto Run> decltype(Run) tuned() { return Run; }
#endif

}  // namespace ptxlint
