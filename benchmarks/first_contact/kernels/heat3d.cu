// One explicit step of the heat equation on a 3D grid.
#define AT(x, y, z) (((z) * ny + (y)) * nx + (x))

extern "C" __global__ void heat3d(const float* __restrict__ u, float* __restrict__ next, int nx, int ny, int nz,
                                  float alpha)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= nx || y >= ny || z >= nz)
        return;
    float centre = u[AT(x, y, z)];
    if (x == 0 || y == 0 || z == 0 || x == nx - 1 || y == ny - 1 || z == nz - 1) {
        next[AT(x, y, z)] = centre;
        return;
    }
    float around = u[AT(x - 1, y, z)] + u[AT(x + 1, y, z)];
    around += u[AT(x, y - 1, z)] + u[AT(x, y + 1, z)];
    around += u[AT(x, y, z - 1)] + u[AT(x, y, z + 1)];
    next[AT(x, y, z)] = centre + alpha * (around - 6.0f * centre);
}
