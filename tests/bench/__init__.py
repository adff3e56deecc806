"""The side-by-side benchmark: `./dev bench`."""
