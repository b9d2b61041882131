"""Implied volatility of call options by Newton's method."""

import math

from numba import cuda


@cuda.jit(device=True)
def normal_cdf(x):
    return 0.5 * math.erfc(-x / math.sqrt(2.0))


@cuda.jit("void(float64[::1], float64[::1], float64[::1], float64[::1], float64)")
def implied_volatility(price, strike, years, volatility, spot):
    i = cuda.grid(1)
    if i < price.size:
        target = price[i]
        k = strike[i]
        root = math.sqrt(years[i])
        moneyness = math.log(spot / k)
        sigma = 0.5
        for _ in range(50):
            d1 = moneyness / (sigma * root) + 0.5 * sigma * root
            miss = spot * normal_cdf(d1) - k * normal_cdf(d1 - sigma * root) - target
            if abs(miss) < 1e-8:
                break
            vega = spot * root * math.exp(-0.5 * d1 * d1) / math.sqrt(2 * math.pi)
            sigma = min(max(sigma - miss / vega, 0.01), 4.0)
        volatility[i] = sigma
