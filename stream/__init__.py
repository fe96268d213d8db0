"""Events, policy, cache and the worker that carries posts from topic to topic."""
