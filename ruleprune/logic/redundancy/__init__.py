"""Relations between rules, the index that finds them, and the graph that holds them."""
