"""One module for each command in the table of `loadgen.main`; each defines `command`."""
