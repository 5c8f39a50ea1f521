# Every output is written atomically, so a job that was interrupted can simply start again.
rerun-incomplete: true
# Needs no solver, and starts jobs at once.
scheduler: greedy
