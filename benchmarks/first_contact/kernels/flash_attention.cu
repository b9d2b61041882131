// Attention with an online softmax. A block takes 32 queries of one head, and a thread takes one query.
constexpr int D = 32, ROWS = 32;

extern "C" __global__ void flash_attention(const float* Q, const float* K, const float* V, float* O, int length,
                                           float scale)
{
    __shared__ float q[ROWS * D], k[ROWS * D], v[ROWS * D], s[ROWS * ROWS];
    int t = threadIdx.x;
    int head = blockIdx.y * length * D;
    int query = blockIdx.x * ROWS + t;
    for (int d = 0; d < D; d++)
        q[t * D + d] = Q[head + query * D + d];
    float top = -INFINITY, norm = 0.0f, out[D] = {};
    for (int start = 0; start < length; start += ROWS) {
        __syncthreads();
        for (int r = 0; r < ROWS; r++) {
            k[r * D + t] = K[head + (start + r) * D + t];
            v[r * D + t] = V[head + (start + r) * D + t];
        }
        __syncthreads();
        float newTop = top;
        for (int r = 0; r < ROWS; r++) {
            float dot = 0.0f;
            for (int d = 0; d < D; d++)
                dot += q[t * D + d] * k[r * D + d];
            s[t * ROWS + r] = dot * scale;
            newTop = fmaxf(newTop, dot * scale);
        }
        float fade = __expf(top - newTop);
        norm *= fade;
        for (int d = 0; d < D; d++)
            out[d] *= fade;
        for (int r = 0; r < ROWS; r++) {
            float p = __expf(s[t * ROWS + r] - newTop);
            norm += p;
            for (int d = 0; d < D; d++)
                out[d] += p * v[r * D + d];
        }
        top = newTop;
    }
    for (int d = 0; d < D; d++)
        O[head + query * D + d] = out[d] / norm;
}
