"""Which lines, branches, trips and slots of a kernel have run. The counting is in src/reach."""
