// Each kernel is sound for some usual data, so none may get a warning.
#define GRID_INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

__global__ void permutation(const int* p, const float* x, float* o, int n) {
    GRID_INDEX;
    if (i < n) o[p[i]] += x[i];
}
__global__ void unravelled_index(const int* p, const float* x, float* o, int n, int w, int pitch) {
    GRID_INDEX;
    if (i < n) { int k = p[i]; o[k / w * pitch + k % w] += x[i]; }
}
__global__ void index_with_a_flag(const int* p, const float* x, float* o, int n) {
    GRID_INDEX;
    if (i < n) o[p[i] & 0x7fffffff] += x[i];
}
__global__ void packed_coordinates(const unsigned* p, const float* x, float* o, int w) {
    GRID_INDEX;
    o[(p[i] >> 16) * w + (p[i] & 0xffff)] += x[i];
}
__global__ void clamped_index(const int* p, const float* x, float* o, int n) {
    GRID_INDEX;
    if (i < n) o[min(max(p[i], 0), n - 1)] += x[i];
}
__global__ void active_particles(const int* a, float* x, const float* v, int* age, int n, float dt) {
    GRID_INDEX;
    if (i < n) { int p = a[i]; x[p] += v[p] * dt; age[p]++; }
}
__global__ void private_bins(const float* x, int* h, int n, int nb, int pitch) {
    GRID_INDEX;
    for (int j = i; j < n; j += blockDim.x * gridDim.x) h[i * pitch + (int)(x[j] * nb)]++;
}
__global__ void one_thread(const int* k, int* c, int n) {
    GRID_INDEX;
    if (i == 0) for (int j = 0; j < n; j++) c[k[j]]++;
}
__global__ void owner(const int* k, int* c, int n) {
    GRID_INDEX;
    for (int j = 0; j < n; j++) if (k[j] == i) c[k[j]]++;
}
__global__ void colour(const int* col, const int* node, int* d, int n, int c) {
    GRID_INDEX;
    if (i < n && col[i] == c) d[node[i]]++;
}
__global__ void heads_of_runs(const int* k, int* c, int n) {
    GRID_INDEX;
    if (i < n && (i == 0 || k[i] != k[i - 1])) c[k[i]]++;
}
__global__ void flag(const float* x, int* seen, int n) {
    GRID_INDEX;
    if (i < n) seen[(int)(x[i] * 10)] |= 1;
}
__global__ void hogwild(const unsigned* f, const float* x, const float* y, float* w, int n, float lr) {
    GRID_INDEX;
    if (i >= n) return;
    unsigned a = f[i] % 100003;
    float e = w[a] * x[i] - y[i];
    w[a] -= lr * e * x[i];
}
__global__ void bins_after_an_offset(const int* start, const float* x, int* h, int n) {
    GRID_INDEX;
    if (i < n) h[start[i] + (int)(x[i] * 4)] += i;
}
__global__ void ragged(const int* len, const float* x, float* o, int n) {
    GRID_INDEX;
    if (i < n) for (int j = 0; j < len[i]; j++) o[i * 8 + j] += x[j];
}
__global__ void ring(const int* head, const float* x, float* o, int cap) {
    GRID_INDEX;
    o[(head[blockIdx.x] + threadIdx.x) % cap] += x[i];
}
__global__ void elected_lane(const int* k, int* h) {
    __shared__ int s[8][64];
    GRID_INDEX;
    s[0][threadIdx.x] = s[4][threadIdx.x] = 0;
    __syncthreads();
    int b = k[i] & 63;
    unsigned m = __match_any_sync(~0u, b);
    if (threadIdx.x % 32 == __ffs(m) - 1) s[threadIdx.x / 32][b] += __popc(m);
    __syncthreads();
    h[i] = s[0][threadIdx.x];
}
__global__ void lock(const float* x, float* h, int* lock) {
    GRID_INDEX;
    int b = x[i] * 8;
    bool done = false;
    while (!done) if (atomicCAS(lock + b, 0, 1) == 0) { h[b] += x[i]; __threadfence(); atomicExch(lock + b, 0); done
        = true; }
}
__global__ void transposed(const float* x, float* o, int n, int w) {
    GRID_INDEX;
    if (i < n) o[(i % w) * (n / w) + i / w] += x[i];
}
__global__ void last_block_resets(const float* x, float* t, unsigned* done, float* o) {
    GRID_INDEX;
    atomicAdd(t, x[i]);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0 && atomicAdd(done, 1) == gridDim.x - 1) { *o = atomicAdd(t, 0.f); *t = 0; *done = 0; }
}
__global__ void clears_its_own_bins(const float* x, int* h, int n, int nb) {
    GRID_INDEX;
    int* m = h + blockIdx.x * nb;
    for (int b = threadIdx.x; b < nb; b += blockDim.x) m[b] = 0;
    __syncthreads();
    if (i < n) atomicAdd(m + (int)(x[i] * nb), 1);
}
__global__ void clears_the_other_buffer(const int* k, int* h, int n, int nb, int cur) {
    GRID_INDEX;
    if (i < nb) h[(1 - cur) * nb + i] = 0;
    if (i < n) atomicAdd(&h[cur * nb + k[i]], 1);
}
__global__ void size_after_the_bins(const int* k, int* h, int n) {
    GRID_INDEX;
    if (i == 0) h[10] = n;
    if (i < n) atomicAdd(h + k[i], 1);
}
__global__ void enough_elements(const int* k, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[k[i]] += w[i];
}
__global__ void launched_alone(const int* k, int* h, int n) {
    for (GRID_INDEX; i < n; i += blockDim.x * gridDim.x) h[k[i]]++;
}
__global__ void one_block(const int* k, int* h, int n) {
    GRID_INDEX;
    if (i < 64) h[i] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&h[k[i]], 1);
}
__global__ void row_for_each_iteration(const int* k, int* h, int n, int bins) {
    for (GRID_INDEX; i < n; i += blockDim.x * gridDim.x) h[i * bins + k[i]]++;
}
__global__ void square_launch(float* out) { out[blockIdx.x * gridDim.x + threadIdx.x] = threadIdx.x; }
__global__ void row_of_blocks(float* out) { out[blockIdx.y * gridDim.x + blockIdx.x] = 1; }

void launch(int n) {
    int* keys;
    float *weights, *sums;
    cudaMalloc(&keys, 5000 * sizeof(int));
    cudaMalloc(&weights, 5000 * sizeof(float));
    cudaMalloc(&sums, 5000 * sizeof(float));
    enough_elements<<<20, 256>>>(keys, weights, sums, 5000);
    launched_alone<<<1, 1>>>(keys, keys, n);
    square_launch<<<64, 64>>>(sums);
    one_block<<<1, 256>>>(keys, keys, n);
}
