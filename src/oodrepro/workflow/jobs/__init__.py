"""One function for each rule: `run`, in the module of the rule's name."""
