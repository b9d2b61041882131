// C = A * B with 64 x 64 block tiles and a 4 x 4 tile of results in each thread.
constexpr int BM = 64, BN = 64, BK = 16, TM = 4, TN = 4;

extern "C" __global__ void sgemm_blocked(const float* A, const float* B, float* C, int N, int K)
{
    __shared__ float As[BK][BM];
    __shared__ float Bs[BK][BN];
    const int tid = threadIdx.x;
    const int tileCol = tid % (BN / TN), tileRow = tid / (BN / TN);
    A += blockIdx.y * BM * K;
    B += blockIdx.x * BN;
    C += blockIdx.y * BM * N + blockIdx.x * BN;
    float acc[TM][TN] = {};
    for (int k0 = 0; k0 < K; k0 += BK) {
        for (int e = tid; e < BM * BK; e += blockDim.x) {
            float a = A[(e / BK) * K + k0 + e % BK];
            As[e % BK][e / BK] = a;
        }
        for (int e = tid; e < BK * BN; e += blockDim.x) {
            float b = B[(k0 + e / BN) * N + e % BN];
            Bs[e / BN][e % BN] = b;
        }
        __syncthreads();
        for (int k = 0; k < BK; ++k) {
            float a[TM], b[TN];
            for (int m = 0; m < TM; ++m)
                a[m] = As[k][tileRow * TM + m];
            for (int c = 0; c < TN; ++c)
                b[c] = Bs[k][tileCol * TN + c];
            for (int m = 0; m < TM; ++m)
                for (int c = 0; c < TN; ++c)
                    acc[m][c] += a[m] * b[c];
        }
        __syncthreads();
    }
    for (int m = 0; m < TM; ++m)
        for (int c = 0; c < TN; ++c)
            C[(tileRow * TM + m) * N + tileCol * TN + c] = acc[m][c];
}
