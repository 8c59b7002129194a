"""Where on a path loss begins, and when its route changes."""
