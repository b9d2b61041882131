// One pull-and-collide step of a D2Q9 lattice in a porous medium. The nine populations of a cell lie together.
__constant__ int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
__constant__ int CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
__constant__ float WEIGHT[9] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};

extern "C" __global__ void lattice_boltzmann(const float* cells, float* next, const unsigned char* solid, int nx,
                                             int ny, float omega)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= nx || y >= ny)
        return;
    const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    float f[9];
    for (int q = 0; q < 9; q++) {
        int fromX = (x - CX[q] + nx) % nx, fromY = (y - CY[q] + ny) % ny;
        f[q] = cells[(fromY * nx + fromX) * 9 + q];
    }
    int cell = y * nx + x;
    if (solid[cell]) {
        for (int q = 0; q < 9; q++)
            next[cell * 9 + q] = f[opposite[q]];
    } else {
        float rho = 0, ux = 0, uy = 0;
        for (int q = 0; q < 9; q++) {
            rho += f[q];
            ux += CX[q] * f[q];
            uy += CY[q] * f[q];
        }
        ux /= rho;
        uy /= rho;
        for (int q = 0; q < 9; q++) {
            float along = 3 * (CX[q] * ux + CY[q] * uy);
            float balance = WEIGHT[q] * rho * (1 + along + 0.5f * along * along - 1.5f * (ux * ux + uy * uy));
            next[cell * 9 + q] = f[q] + omega * (balance - f[q]);
        }
    }
}
