"""What the commands share: exit codes, flags, and finding the object that an argument names."""
