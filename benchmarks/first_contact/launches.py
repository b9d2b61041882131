"""How each kernel is launched, and on what data. Sizes are mostly not multiples of the block, as in real use."""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.gpu.kernels import Array, Launch

N, WIDTH, HEIGHT = 100_003, 1000, 300


class Data:
    """Seeded inputs."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)

    def normal(self, *shape: int, dtype: type = np.float32) -> Array:
        return self.random.standard_normal(shape).astype(dtype)

    def uniform(self, low: float, high: float, *shape: int, dtype: type = np.float32) -> Array:
        return self.random.uniform(low, high, shape).astype(dtype)

    def integers(self, low: int, high: int, *shape: int, dtype: type = np.int32) -> Array:
        return self.random.integers(low, high, shape).astype(dtype)

    def photo(self, *shape: int) -> Array:
        """Slow waves of brightness under sensor noise, between 0 and 1."""
        y, x = np.indices(shape)[:2]
        smooth = 0.5 + 0.2 * np.sin(x / 37) + 0.2 * np.cos(y / 23 + x / 91)
        return np.asarray(smooth + 0.02 * self.normal(*shape), np.float32).clip(0, 1)

    def graph(self, nodes: int) -> tuple[Array, Array]:
        """Row starts and neighbours, with skewed degrees."""
        degrees = self.random.lognormal(2, 0.8, nodes).astype(np.int32) + 1
        starts = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
        return starts, self.integers(0, nodes, starts[-1])


def zeros(*shape: int, dtype: type = np.float32) -> Array:
    return np.zeros(shape, dtype)


def cover(extent: tuple[int, ...], block: tuple[int, ...], /, **arguments: Array | int | float) -> Launch:
    """A launch with at least `extent` threads in each dimension."""
    return Launch(tuple(math.ceil(size / side) for size, side in zip(extent, block, strict=True)), block, arguments)


def blocks(grid: tuple[int, ...], block: tuple[int, ...], /, **arguments: Array | int | float) -> Launch:
    return Launch(grid, block, arguments)


def bfs_level(d: Data) -> Launch:
    """The middle of a real search, when the frontier first holds a tenth of the graph."""
    starts, neighbours = d.graph(N)
    depth, level = np.full(N, -1, np.int32), 0
    depth[0] = 0
    while np.mean(depth == level) < 0.1:
        reached = neighbours[np.repeat(depth == level, np.diff(starts))]
        level += 1
        depth[reached[depth[reached] < 0]] = level
    changed = zeros(1, dtype=np.int32)
    return cover((N,), (256,), rowStart=starts, neighbours=neighbours, depth=depth, changed=changed, level=level, n=N)


def paged_decode(d: Data) -> Launch:
    sequences, pages = 64, 32
    return blocks(
        (sequences,),
        (128,),
        query=d.normal(sequences, 128),
        keys=d.normal(sequences * pages, 16, 128),
        values=d.normal(sequences * pages, 16, 128),
        pages=d.random.permutation(sequences * pages).astype(np.int32),
        lengths=d.integers(40, 16 * pages, sequences),
        out=zeros(sequences, 128),
        maxPages=pages,
        scale=128**-0.5,
    )


def graph_aggregate(d: Data) -> Launch:
    nodes = 10_001
    starts, neighbours = d.graph(nodes)
    return blocks(
        (math.ceil(nodes / 8),),
        (32, 8),
        indptr=starts,
        indices=neighbours,
        weights=d.normal(neighbours.size),
        features=d.normal(nodes, 128),
        out=zeros(nodes, 128),
    )


def lennard_jones(d: Data) -> Launch:
    """A shaken lattice at a liquid's density, with a true neighbour list."""
    side, spacing, cutoff, skin = 13, 1.08, 2.5, 0.4
    n, box = side**3, side * spacing
    position = (np.indices((side,) * 3).reshape(3, n).T * spacing + 0.15 * d.normal(n, 3)).astype(np.float32, order="C")
    gaps = position[:, None] - position
    close = (np.linalg.norm(gaps - box * np.rint(gaps / box), axis=2) < cutoff + skin) & ~np.eye(n, dtype=bool)
    return cover(
        (n,),
        (128,),
        position=position,
        neighbours=np.argsort(~close, axis=1, kind="stable")[:, :128].astype(np.int32),
        counts=close.sum(axis=1, dtype=np.int32),
        force=zeros(n, 3),
        box=box,
        cutoff=cutoff,
    )


def implied_volatility(d: Data) -> Launch:
    spot = 100.0
    strike, years = d.uniform(70, 130, N, dtype=np.float64), d.uniform(0.1, 2, N, dtype=np.float64)
    spread = d.uniform(0.15, 0.6, N) * np.sqrt(years)
    d1 = np.log(spot / strike) / spread + spread / 2
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    price = spot * cdf(d1) - strike * cdf(d1 - spread)
    return cover((N,), (128,), price=price, strike=strike, years=years, volatility=np.zeros(N), spot=spot)


LAUNCHES: dict[str, Callable[[Data], Launch]] = {
    "bfs_level.cu": bfs_level,
    "bilateral.cu": lambda d: cover(
        (WIDTH, HEIGHT),
        (32, 8),
        src=d.photo(HEIGHT, 1024),
        dst=zeros(HEIGHT, 1024),
        w=WIDTH,
        h=HEIGHT,
        pitch=4096,
        radius=3,
        spaceFalloff=0.1,
        valueFalloff=50.0,
    ),
    "bitonic_pairs.cu": lambda d: blocks((128,), (512,), keys=d.normal(128, 512), values=d.integers(0, N, 128, 512)),
    "byte_histogram.cu": lambda d: blocks(
        (132,),
        (256,),
        data=(255 * d.photo(1080, 1920)).astype(np.uint8),
        histogram=zeros(256, dtype=np.uint32),
        words=1080 * 1920 // 4,
    ),
    "edit_distance.cu": lambda d: blocks(
        (1000,),
        (32,),
        first=d.integers(0, 4, 1000, 32, dtype=np.int8),
        second=d.integers(0, 4, 1000, 32, dtype=np.int8),
        distance=zeros(1000, dtype=np.int32),
    ),
    "flash_attention.cu": lambda d: blocks(
        (8, 12),
        (32,),
        Q=d.normal(12, 256, 32),
        K=d.normal(12, 256, 32),
        V=d.normal(12, 256, 32),
        O=zeros(12, 256, 32),
        length=256,
        scale=32**-0.5,
    ),
    "gravity_tiles.cu": lambda d: cover(
        (4001,), (128,), bodies=d.uniform(0, 1, 4001, 4), velocities=d.normal(4001, 4), dt=0.01, n=4001
    ),
    "heat3d.cu": lambda d: cover(
        (504, 61, 30), (32, 4, 2), u=d.normal(30, 61, 504), next=zeros(30, 61, 504), nx=504, ny=61, nz=30, alpha=0.1
    ),
    "keep_positive.cu": lambda d: cover(
        (N,), (256,), input=d.normal(N), kept=zeros(N), count=zeros(1, dtype=np.int32), n=N
    ),
    "lattice_boltzmann.cu": lambda d: cover(
        (WIDTH, HEIGHT),
        (32, 4),
        cells=d.uniform(0.1, 0.12, HEIGHT, WIDTH, 9),
        next=zeros(HEIGHT, WIDTH, 9),
        solid=(d.uniform(0, 1, HEIGHT // 4, WIDTH // 4) < 0.25).repeat(4, 0).repeat(4, 1).astype(np.uint8),
        nx=WIDTH,
        ny=HEIGHT,
        omega=1.2,
    ),
    "max_pool_nhwc.cu": lambda d: cover(
        (4 * 28 * 28 * 64,),
        (256,),
        input=d.normal(4, 56, 56, 64),
        out=zeros(4, 28, 28, 64),
        height=56,
        width=56,
        channels=64,
        window=3,
        outHeight=28,
        outWidth=28,
        total=4 * 28 * 28 * 64,
    ),
    "merge_runs.cu": lambda d: cover(
        (4001,),
        (128,),
        src=np.sort(d.integers(0, 1 << 30, 8002, 32)),
        dst=zeros(8002, 32, dtype=np.int32),
        run=32,
        n=8002 * 32,
    ),
    "option_prices.cu": lambda d: blocks(
        (64,),
        (256,),
        spot=d.uniform(50, 150, N),
        strike=d.uniform(50, 150, N),
        years=d.uniform(0.1, 5, N),
        call=zeros(N),
        put=zeros(N),
        rate=0.03,
        volatility=0.3,
        n=N,
    ),
    "paged_decode.cu": paged_decode,
    "photon_slab.cu": lambda d: cover(
        (N,),
        (256,),
        seeds=d.integers(1, 1 << 32, N, dtype=np.uint32),
        absorbed=zeros(1024),
        fate=zeros(N, dtype=np.int32),
        thickness=8.0,
        albedo=0.9,
        layers=1000,
        n=N,
    ),
    "rms_norm_half.cu": lambda d: blocks(
        (301,),
        (256,),
        x=d.normal(301, 4096, dtype=np.float16),
        gain=d.normal(4096, dtype=np.float16),
        y=zeros(301, 4096, dtype=np.float16),
        pairs=2048,
    ),
    "sgemm_blocked.cu": lambda d: blocks(
        (8, 6), (256,), A=d.normal(384, 256), B=d.normal(256, 512), C=zeros(384, 512), N=512, K=256
    ),
    "sobel_halo.cu": lambda d: cover(
        (WIDTH, HEIGHT), (16, 16), image=d.photo(HEIGHT, WIDTH), edges=zeros(HEIGHT, WIDTH), w=WIDTH, h=HEIGHT
    ),
    "spmv_diagonals.cu": lambda d: cover(
        (N,),
        (256,),
        diagonals=d.normal(5, 100_032),
        offsets=np.array([-317, -1, 0, 1, 317], np.int32),
        x=d.normal(N),
        y=zeros(N),
        count=5,
        pitch=100_032,
        n=N,
    ),
    "tree_scan.cu": lambda d: blocks(
        (200,),
        (256,),
        input=d.integers(0, 100, 200, 512),
        out=zeros(200, 512, dtype=np.int32),
        totals=zeros(200, dtype=np.int32),
    ),
    "nb_acoustic_wave.py": lambda d: cover(
        (WIDTH, HEIGHT),
        (32, 8),
        now=d.normal(HEIGHT, WIDTH),
        before=d.normal(HEIGHT, WIDTH),
        courant=d.uniform(0.1, 0.3, HEIGHT, WIDTH),
        source_z=10,
        source_x=500,
        pulse=1.0,
    ),
    "nb_attention_scores.py": lambda d: blocks(
        (16, 16, 2), (32, 32), q=d.normal(2, 512, 64), k=d.normal(2, 512, 64), scores=zeros(2, 512, 512), scale=0.125
    ),
    "nb_blur_rows.py": lambda d: cover(
        (WIDTH, HEIGHT),
        (128, 1),
        image=d.photo(HEIGHT, WIDTH),
        taps=np.exp(-(np.linspace(-2, 2, 17, dtype=np.float32) ** 2)),
        blurred=zeros(HEIGHT, WIDTH),
    ),
    "nb_bouncing_particles.py": lambda d: cover(
        (N,),
        (256,),
        xs=d.uniform(0, 10, N),
        ys=d.uniform(0, 10, N),
        vxs=d.normal(N),
        vys=d.normal(N),
        side=10.0,
        dt=0.002,
        steps=50,
    ),
    "nb_brick_sort.py": lambda d: blocks((200,), (128,), rows=d.normal(200, 256)),
    "nb_column_moments.py": lambda d: blocks(
        (32,), (32, 8), table=d.normal(2001, WIDTH), mean=zeros(WIDTH), variance=zeros(WIDTH)
    ),
    "nb_cross_entropy.py": lambda d: blocks(
        (301,), (256,), logits=d.normal(301, 8000), targets=d.integers(0, 8000, 301, dtype=np.int64), loss=zeros(301)
    ),
    "nb_dense_layer.py": lambda d: cover(
        (200, 250), (16, 16), x=d.normal(250, 784), weights=d.normal(784, 200), bias=d.normal(200), y=zeros(250, 200)
    ),
    "nb_event_histogram.py": lambda d: blocks(
        (64,), (256,), events=d.random.lognormal(3, 1, (N, 5)), edges=np.geomspace(5, 500, 201), totals=np.zeros(200)
    ),
    "nb_graph_aggregate.py": graph_aggregate,
    "nb_haar_step.py": lambda d: cover(
        (WIDTH, HEIGHT), (32, 8), image=d.photo(2 * HEIGHT, 2 * WIDTH), bands=zeros(4, HEIGHT, WIDTH)
    ),
    "nb_hue.py": lambda d: cover(
        (WIDTH, HEIGHT),
        (16, 16),
        rgb=d.photo(HEIGHT, WIDTH, 3),
        hue=zeros(HEIGHT, WIDTH),
        saturation=zeros(HEIGHT, WIDTH),
    ),
    "nb_implied_volatility.py": implied_volatility,
    "nb_kmeans_assign.py": lambda d: blocks(
        (64,), (256,), features=d.normal(8, 100_000), centres=d.normal(16, 8), labels=zeros(100_000, dtype=np.int32)
    ),
    "nb_lennard_jones.py": lennard_jones,
    "nb_life.py": lambda d: cover(
        (WIDTH, HEIGHT),
        (32, 8),
        board=(d.uniform(0, 1, HEIGHT, WIDTH) < 0.3).astype(np.int32),
        following=zeros(HEIGHT, WIDTH, dtype=np.int32),
    ),
    "nb_nearest_neighbours.py": lambda d: cover(
        (2001,), (128,), queries=d.normal(2001, 16), points=d.normal(500, 16), nearest=zeros(2001, 8, dtype=np.int32)
    ),
    "nb_poisson.py": lambda d: cover(
        (500, 500),
        (16, 16),
        phi=d.normal(500, 500, dtype=np.float64),
        source=d.normal(500, 500, dtype=np.float64),
        updated=np.zeros((500, 500)),
        spacing=0.01,
    ),
    "nb_radix_counts.py": lambda d: blocks(
        (98,),
        (128,),
        keys=d.integers(0, 1 << 32, 400_003, dtype=np.uint32),
        counts=zeros(16, 98, dtype=np.int32),
        shift=8,
    ),
    "nb_running_total.py": lambda d: cover((N,), (256,), values=d.normal(N), running=zeros(N), block_totals=zeros(391)),
}
