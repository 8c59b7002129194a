"""How a graph grew: its giant component and communities over time, and their bursts."""
