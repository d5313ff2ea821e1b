"""The debugger's front: the names of a kernel's variables, and the commands that pdb users know."""
