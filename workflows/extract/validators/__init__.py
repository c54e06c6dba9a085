"""Ready-made validators: a value must be in a master list, and a document must not repeat another."""
