"""A trustmesh node. docs/architecture.md lists its packages."""
