# Every output is written atomically, so a job that was interrupted can simply start again.
rerun-incomplete: true
# Needs no solver, and starts jobs at once.
scheduler: greedy
# Without `code`: a rule's command names the device and the interpreter, which change no result.
rerun-triggers: [mtime, params, input]
