"""Which cells are pending, and the jobs that Snakemake runs for them."""
