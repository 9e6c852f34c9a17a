"""What could make a result look better than it is: leaks, duplicates and shortcuts."""
