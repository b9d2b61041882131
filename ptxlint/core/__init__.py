"""What every layer shares: findings, reports, settings, errors, limits and the cache."""
