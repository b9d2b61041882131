// The edit distance between pairs of 32-letter words. A warp fills one table, an anti-diagonal at a time.
constexpr int LETTERS = 32;

extern "C" __global__ void edit_distance(const char* first, const char* second, int* distance)
{
    __shared__ int table[LETTERS + 1][LETTERS + 1];
    __shared__ char across[LETTERS];
    int t = threadIdx.x, row = t + 1;
    char letter = first[blockIdx.x * LETTERS + t];
    across[t] = second[blockIdx.x * LETTERS + t];
    table[0][row] = row;
    table[row][0] = row;
    if (t == 0)
        table[0][0] = 0;
    __syncthreads();
    for (int diagonal = 0; diagonal < 2 * LETTERS - 1; diagonal++) {
        int col = diagonal - t + 1;
        if (col >= 1 && col <= LETTERS) {
            int cost = letter != across[col - 1];
            int replace = table[row - 1][col - 1] + cost;
            int insert = table[row][col - 1] + 1;
            int erase = table[row - 1][col] + 1;
            table[row][col] = min(replace, min(insert, erase));
        }
        __syncthreads();
    }
    if (t == 0)
        distance[blockIdx.x] = table[LETTERS][LETTERS];
}
