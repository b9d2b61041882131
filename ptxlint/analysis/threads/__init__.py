"""Facts: how a value differs between the threads of a block, and which threads can reach a block."""
