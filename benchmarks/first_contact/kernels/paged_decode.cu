// Attention for one new token over a paged cache. A block takes a sequence, and its warps share out the tokens.
constexpr int HEAD = 128, PAGE = 16, WARPS = 4;

extern "C" __global__ void paged_decode(const float* query, const float* keys, const float* values, const int* pages,
                                        const int* lengths, float* out, int maxPages, float scale)
{
    __shared__ float sums[WARPS][HEAD], tops[WARPS], norms[WARPS];
    int sequence = blockIdx.x, warp = threadIdx.x >> 5, lane = threadIdx.x & 31;
    float4 q = reinterpret_cast<const float4*>(query + sequence * HEAD)[lane];
    float4 acc = {0, 0, 0, 0};
    float top = -1e30f, norm = 0.0f;
    for (int token = warp; token < lengths[sequence]; token += WARPS) {
        int page = pages[sequence * maxPages + token / PAGE];
        size_t slot = ((size_t)page * PAGE + token % PAGE) * HEAD;
        float4 k = reinterpret_cast<const float4*>(keys + slot)[lane];
        float score = (q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w) * scale;
        for (int mask = 16; mask; mask >>= 1)
            score += __shfl_xor_sync(~0u, score, mask);
        if (score > top) {
            float fade = expf(top - score);
            acc = make_float4(acc.x * fade, acc.y * fade, acc.z * fade, acc.w * fade);
            norm *= fade;
            top = score;
        }
        float p = expf(score - top);
        float4 v = reinterpret_cast<const float4*>(values + slot)[lane];
        acc = make_float4(acc.x + p * v.x, acc.y + p * v.y, acc.z + p * v.z, acc.w + p * v.w);
        norm += p;
    }
    reinterpret_cast<float4*>(sums[warp])[lane] = acc;
    if (lane == 0) {
        tops[warp] = top;
        norms[warp] = norm;
    }
    __syncthreads();
    float overall = fmaxf(fmaxf(tops[0], tops[1]), fmaxf(tops[2], tops[3]));
    float value = 0.0f, total = 0.0f;
    for (int part = 0; part < WARPS; part++) {
        float fade = expf(tops[part] - overall);
        value += fade * sums[part][threadIdx.x];
        total += fade * norms[part];
    }
    out[sequence * HEAD + threadIdx.x] = value / total;
}
