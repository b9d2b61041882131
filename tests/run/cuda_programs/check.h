#pragma once

#include <cstdio>

static int checks, failures;

inline void check(long long actual, long long expected, const char* text, int line) {
    ++checks;
    if (actual != expected) {
        ++failures;
        std::printf("line %d: %s is %lld, not %lld\n", line, text, actual, expected);
    }
}

#define EQUAL(actual, expected) check(actual, expected, #actual, __LINE__)
#define OK(...) check(__VA_ARGS__, cudaSuccess, #__VA_ARGS__, __LINE__)
#define FAILS(error, ...) (check(__VA_ARGS__, error, #__VA_ARGS__, __LINE__), cudaGetLastError())

inline int verdict() {
    std::printf("%d of %d checks failed\n", failures, checks);
    return failures != 0;
}
