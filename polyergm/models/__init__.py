"""The statistical models, one in each module, with their terms and their binding to nodes."""
