"""What each command does. The library's calls and the command line share these."""
