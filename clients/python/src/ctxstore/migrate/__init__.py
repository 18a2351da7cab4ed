"""Copies an ADK store into ctxstore. `ctxstore-migrate` is its command line."""
