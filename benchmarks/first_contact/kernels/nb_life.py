"""One generation of the Game of Life on a torus."""

from numba import cuda


@cuda.jit("void(int32[:, ::1], int32[:, ::1])")
def life(board, following):
    col, row = cuda.grid(2)
    h, w = board.shape
    if row < h and col < w:
        alive = 0
        for dr in range(-1, 2):
            for dc in range(-1, 2):
                if dr != 0 or dc != 0:
                    alive += board[(row + dr) % h, (col + dc) % w]
        if board[row, col] == 1:
            following[row, col] = 1 if alive == 2 or alive == 3 else 0
        else:
            following[row, col] = 1 if alive == 3 else 0
