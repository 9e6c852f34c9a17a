"""Every table and figure of results in the two papers, each made by one command."""
