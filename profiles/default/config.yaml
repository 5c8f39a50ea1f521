# Every output is written atomically, so a job that was interrupted can simply start again.
rerun-incomplete: true
# A run locks its results folder itself, with a lock that a kill frees.
nolock: true
# Needs no solver, and starts jobs at once.
scheduler: greedy
# Settings are in the files' names, and a job that finds its file up to date ends at once.
rerun-triggers: mtime
