"""The calls for notebooks and programs: the workflows, on data in memory and with tables out."""
