"""Reading a long document in parts."""
