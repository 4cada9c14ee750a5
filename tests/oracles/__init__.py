"""Independent answers and random cases, shared by the tests and the soundness comparison."""
