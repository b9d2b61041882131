// Sobel edge strength, from a 16 x 16 tile with a halo of one pixel.
constexpr int T = 16;

__device__ float pixel(const float* image, int x, int y, int w, int h)
{
    return image[min(max(y, 0), h - 1) * w + min(max(x, 0), w - 1)];
}

extern "C" __global__ void sobel_halo(const float* image, float* edges, int w, int h)
{
    __shared__ float tile[T + 2][T + 2];
    int tx = threadIdx.x, ty = threadIdx.y;
    int x = blockIdx.x * T + tx, y = blockIdx.y * T + ty;
    tile[ty + 1][tx + 1] = pixel(image, x, y, w, h);
    if (tx == 0 || tx == T - 1) {
        int side = tx == 0 ? -1 : 1;
        tile[ty + 1][tx + 1 + side] = pixel(image, x + side, y, w, h);
        if (ty == 0)
            tile[0][tx + 1 + side] = pixel(image, x + side, y - 1, w, h);
        if (ty == T - 1)
            tile[T + 1][tx + 1 + side] = pixel(image, x + side, y + 1, w, h);
    }
    if (ty == 0)
        tile[0][tx + 1] = pixel(image, x, y - 1, w, h);
    if (ty == T - 1)
        tile[T + 1][tx + 1] = pixel(image, x, y + 1, w, h);
    __syncthreads();
    if (x < w && y < h) {
        float gx = tile[ty][tx + 2] + 2 * tile[ty + 1][tx + 2] + tile[ty + 2][tx + 2];
        gx -= tile[ty][tx] + 2 * tile[ty + 1][tx] + tile[ty + 2][tx];
        float gy = tile[ty + 2][tx] + 2 * tile[ty + 2][tx + 1] + tile[ty + 2][tx + 2];
        gy -= tile[ty][tx] + 2 * tile[ty][tx + 1] + tile[ty][tx + 2];
        edges[y * w + x] = sqrtf(gx * gx + gy * gy);
    }
}
