"""The terms of a formula. `registry.load_term_classes` imports every module here."""
