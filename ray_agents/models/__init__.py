"""Models: their wire protocols, their prices, and the key-free local one."""
