// Each kernel loses updates, or clears what its own atomics add to.
#define GRID_INDEX int i = blockIdx.x * blockDim.x + threadIdx.x

__global__ void count(const int* k, int* c, int n) {
    GRID_INDEX;
    if (i < n) c[k[i]]++;
}
__global__ void float_count(const int* k, float* c, int n) {
    GRID_INDEX;
    if (i < n) c[k[i]] += 1.0f;
}
__global__ void count_under_a_test(const int* k, const float* x, int* c, int n, int skip) {
    GRID_INDEX;
    if (i < n && x[i] > 0.5f && k[i] != skip) c[k[i]] = c[k[i]] + 1;
}
__global__ void degree(const int* start, const int* col, int* deg, int n) {
    GRID_INDEX;
    if (i < n) for (int j = start[i]; j < start[i + 1]; j++) deg[col[j]]++;
}
__global__ void weighted(const float* x, const float* w, float* h, int n, int nb, float lo, float hi) {
    GRID_INDEX;
    if (i >= n) return;
    int b = (x[i] - lo) / (hi - lo) * nb;
    if (b >= 0 && b < nb) h[b] += w[i];
}
__global__ void bins_in_units(const float* x, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i >= n) return;
    int b = (int)floorf((x[i] - 20.f) / 5.f);
    if (b >= 0 && b < 16) h[b] += w[i];
}
__global__ void byte(const unsigned char* p, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[p[i]] += w[i];
}
__global__ void table_of_bytes(const unsigned char* p, const int* lut, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[lut[p[i]]] += w[i];
}
__global__ void modulus(const int* k, const float* w, float* h, int n, int m) {
    GRID_INDEX;
    if (i < n) h[k[i] % m] += w[i];
}
__global__ void constant_modulus(const int* k, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[k[i] % 10] += w[i];
}
__global__ void quotient(const int* k, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[k[i] / 10] += w[i];
}
__global__ void bit_set(const int* k, unsigned* set, int n) {
    GRID_INDEX;
    if (i < n) set[k[i] >> 5] |= 1u << (k[i] & 31);
}
__global__ void depth_buffer(const float3* p, float* z, int n, int w, int h) {
    GRID_INDEX;
    if (i >= n) return;
    int x = p[i].x * w, y = p[i].y * h;
    if (x < 0 || x >= w || y < 0 || y >= h) return;
    if (p[i].z < z[y * w + x]) z[y * w + x] = p[i].z;
}
__global__ void search(const float* x, const float* e, const float* w, float* h, int n, int nb) {
    GRID_INDEX;
    if (i >= n) return;
    int lo = 0, hi = nb;
    while (hi - lo > 1) { int m = (lo + hi) / 2; if (x[i] < e[m]) hi = m; else lo = m; }
    h[lo] += w[i];
}
__global__ void wrapped_index(const float* x, float* o, int n, int m) {
    GRID_INDEX;
    if (i < n) o[i % m] += x[i];
}
__global__ void beside_an_atomic(const int* l, const float* x, float* s, int* c, int n) {
    GRID_INDEX;
    if (i < n) { s[l[i]] += x[i]; atomicAdd(&c[l[i]], 1); }
}
__global__ void checked_range(const int* k, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n && k[i] >= 0 && k[i] < 10) h[k[i]] += w[i];
}
__global__ void few_shared_bins(const int* k, const float* w, float* o) {
    __shared__ float h[16];
    GRID_INDEX;
    if (threadIdx.x < 16) h[threadIdx.x] = 0;
    __syncthreads();
    h[k[i]] += w[i];
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(o + threadIdx.x, h[threadIdx.x]);
}
__global__ void bins_for_each_warp(const unsigned* k, int* o, int n) {
    __shared__ int s[8][64];
    GRID_INDEX;
    for (int b = threadIdx.x; b < 512; b += 256) s[0][b] = 0;
    __syncthreads();
    if (i < n) s[threadIdx.x / 32][k[i] & 63]++;
    __syncthreads();
    atomicAdd(o + threadIdx.x % 64, s[threadIdx.x / 64][threadIdx.x % 64]);
}
__global__ void few_elements(const int* k, const float* w, float* h, int n) {
    GRID_INDEX;
    if (i < n) h[k[i]] += w[i];
}
__global__ void blocks_of_one(const int* k, int* h) {
    GRID_INDEX;
    h[k[i]]++;
}
__global__ void cleared_by_each_block(const float* x, float* t, int n) {
    GRID_INDEX;
    if (threadIdx.x == 0) *t = 0;
    __syncthreads();
    if (i < n) atomicAdd(t, x[i]);
}
__global__ void cleared_hits(const float* x, int* t, int n) {
    GRID_INDEX;
    if (i == 0) *t = 0;
    __syncthreads();
    if (i < n && x[i] > 0) atomicAdd(t, 1);
}
__global__ void cleared_bins(const int* k, int* h, int n, int nb) {
    GRID_INDEX;
    if (i < nb) h[i] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&h[k[i]], 1);
}
__global__ void bins_cleared_by_each_block(const unsigned char* k, int* h, int n) {
    GRID_INDEX;
    h[threadIdx.x] = 0;
    __syncthreads();
    if (i < n) atomicAdd(&h[k[i]], 1);
}
__global__ void state_for_a_block(unsigned* states, float* out) {
    GRID_INDEX;
    out[i] = states[blockIdx.x] = states[blockIdx.x] * 1664525u + 1013904223u;
}
__global__ void read_back(const int* k, float* sizes, float* shares) {
    GRID_INDEX;
    atomicAdd(sizes + k[i], 1.f);
    __syncthreads();
    shares[i] = 1 / sizes[k[i]];
}
__global__ void row_for_each_batch(const int* k, int* h, int n, int batches, int bins) {
    for (GRID_INDEX; i < n * batches; i += blockDim.x * gridDim.x) h[i / n * bins + k[i]]++;
}
__global__ void count_of_matches(const int* guess, const int* truth, int* right) {
    GRID_INDEX;
    if (guess[i] == truth[i]) *right += 1;
}
struct Tally { int* counts; };
__global__ void in_a_struct(const int* k, const Tally* tally) {
    GRID_INDEX;
    tally->counts[k[i]] += 1;
}
__global__ void steps_by_the_grid(float* out) { out[blockIdx.x * gridDim.x + threadIdx.x] = threadIdx.x; }

void launch() {
    int* keys;
    float *weights, *sums;
    cudaMalloc(&keys, 5000 * sizeof(int));
    cudaMalloc(&weights, 5000 * sizeof(float));
    cudaMalloc(&sums, 500 * sizeof(float));
    few_elements<<<20, 256>>>(keys, weights, sums, 5000);
    blocks_of_one<<<1000, 1>>>(keys, keys);
}
