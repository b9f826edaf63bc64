"""What a learner's runs cost: compilation, memory, and the parts of a step."""
